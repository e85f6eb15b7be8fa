import { PASSWORD_TYPE } from "../../components/resource-names";
import { quote } from "../../host/quote";
import { filesIn } from "./storage";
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
  private readonly states: Promise<string | undefined>[] = [];

  constructor(private readonly tenant: Tenant) {
    for (const name of GIVEN) this.secrets.set(`${tenant.env[name]}`, name);
    const password = URL.parse(tenant.env.HIVEFORGE_DATABASE_URL ?? "")?.password;
    for (const form of password ? [password, decodeURIComponent(password)] : [])
      this.add(form, "the database's password");
  }

  add(secret: string, name: string): void {
    this.secrets.set(secret, name);
  }

  /** Keeps the stack as it is now, since a rollback or a destroy takes its secrets along. */
  noteState(): void {
    this.states.push(this.tenant.storedState());
  }

  async find(): Promise<string[]> {
    this.noteState();
    const states = (await Promise.all(this.states.splice(0))).flatMap((text) => text || []);
    for (const text of states) await this.learn(text);
    const { runs, disks, storage } = this.tenant;
    const places = [
      ...runs.map(({ args, stdout, stderr }) => [`the output of ${args[0]}`, stdout + stderr]),
      ...states.map((text) => ["the stack", text]),
      ...new Map([...filesIn(disks.folder), ...(await storage.contents())]),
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
