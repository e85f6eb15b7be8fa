import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { PASSWORD_TYPE } from "../../components/resource-names";
import { quote } from "../../host/quote";
import type { Tenant } from "./tenant";

const GIVEN = [
  "LINODE_TOKEN",
  "HCLOUD_TOKEN",
  "CLOUDFLARE_API_TOKEN",
  "PULUMI_CONFIG_PASSPHRASE",
  "HIVEFORGE_AUDIT_KEY",
];

/** Learns a tenant's secrets from its stack, and looks for them wherever they must not be. */
export class LeakFinder {
  /** What each is called, by its text. */
  private readonly secrets = new Map([["BEGIN OPENSSH PRIVATE KEY", "a private key"]]);
  private readonly states: string[] = [];

  constructor(private readonly tenant: Tenant) {
    for (const name of GIVEN) this.secrets.set(`${tenant.env[name]}`, name);
  }

  add(secret: string, name: string): void {
    this.secrets.set(secret, name);
  }

  /** Keeps the stack as it is now, since a rollback or a destroy takes its secrets along. */
  noteState(): void {
    const text = this.tenant.storedState();
    if (text) this.states.push(text);
  }

  async find(): Promise<string[]> {
    this.noteState();
    const states = this.states.splice(0);
    for (const text of states) await this.learn(text);
    const { runs, disks } = this.tenant;
    const files = readdirSync(disks.folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const places = [
      ...runs.map(({ args, stdout, stderr }) => [`the output of ${args[0]}`, stdout + stderr]),
      ...states.map((text) => ["the stack", text]),
      ...files.map(({ parentPath, name }) => [join(parentPath, name), readFileSync(join(parentPath, name), "latin1")]),
    ];
    return places.flatMap(([place, text]) =>
      [...this.secrets].flatMap(([secret, name]) => (text?.includes(secret) ? `${name} is in ${place}.` : [])),
    );
  }

  /** A script that prints which of a server's logs hold a secret. */
  serverScript(): string {
    return `secrets=${quote([...this.secrets.keys()].join("\n"))}
      grep -rlsFf <(echo "$secrets") /var/log /run/forge
      journalctl --no-pager -o cat | grep -lFf <(echo "$secrets") --label='the journal'; :`;
  }

  private async learn(text: string): Promise<void> {
    const state = await this.tenant.decode(text, true);
    for (const { urn, outputs = {} } of state.ofType(PASSWORD_TYPE)) {
      const secret = outputs.result;
      if (typeof secret !== "string") continue;
      const name = `the secret ${urn.split("::").at(-1)}`;
      this.secrets.set(secret, name).set(Buffer.from(secret).toString("base64"), name);
    }
  }
}
