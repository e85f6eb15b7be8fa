import { parseObject } from "../../core/data";
import type { Environment } from "../../core/home";
import { type Checkpoint, SECRET_SIGNATURE } from "../checkpoint";
import { readPassphrase } from "../settings";
import { decrypt, keyOf } from "./cipher";
import { stackKey } from "./keys";
import type { BackendObjects } from "./objects";
import { formerPassphrases, readChange } from "./passphrase-change";
import { fullNameOf } from "./storage";

type Deployment = Checkpoint["deployment"] & { secrets_providers?: { type: string; state?: { salt?: string } } };

interface StackFile {
  version: number;
  checkpoint: { latest?: Deployment };
}

const KNOWN_VERSIONS = [3, 4];

/** Changes `value` in place, as a copy of a stack takes longer than decrypting it. */
function decryptAll(value: unknown, open: (ciphertext: string) => string): void {
  if (typeof value !== "object" || value === null) return;
  const wrapper = value as { ciphertext?: unknown; plaintext?: string };
  if (!(SECRET_SIGNATURE in value) || typeof wrapper.ciphertext !== "string") {
    for (const item of Object.values(value)) decryptAll(item, open);
    return;
  }
  wrapper.plaintext = open(wrapper.ciphertext);
  delete wrapper.ciphertext;
  if (!wrapper.plaintext.includes(SECRET_SIGNATURE)) return;
  // A secret within a secret is not encrypted again, though it is stored under the same name.
  const inner: unknown = JSON.parse(wrapper.plaintext);
  decryptAll(inner, (text) => text);
  wrapper.plaintext = JSON.stringify(inner);
}

/** A stack as the engine stores it, in the form of `pulumi stack export`. Undefined for a format that is not known. */
export function asExport(text: string): (Checkpoint & { deployment: Deployment }) | undefined {
  const { checkpoint, ...format } = (parseObject(text) ?? {}) as Partial<StackFile>;
  const isKnown = checkpoint && KNOWN_VERSIONS.includes(Number(format.version));
  return isKnown ? { ...format, deployment: checkpoint.latest ?? {} } : undefined;
}

/** Does the same and decrypts the secrets, as `--show-secrets` does. */
export class StackDecoder {
  constructor(
    private readonly env: Environment,
    private readonly objects?: BackendObjects,
  ) {}

  /** Undefined for whatever it cannot open: the engine says better what is wrong with a stack or its passphrase. */
  async decode(text: string, withSecrets: boolean): Promise<Checkpoint | undefined> {
    try {
      const stored = asExport(text);
      if (!stored || !withSecrets || !text.includes('"ciphertext"')) return stored;
      const salt = saltOf(stored);
      const key = salt && (await this.keyOf(salt));
      if (!key) return undefined;
      decryptAll(stored, (ciphertext) => decrypt(ciphertext, key).toString());
      return stored;
    } catch {
      return undefined;
    }
  }

  /** A change of the passphrase that is under way may not have reached the stack yet. */
  private async keyOf(salt: string): Promise<Buffer | undefined> {
    const passphrase = readPassphrase(this.env);
    const key = await stackKey(salt, this.env);
    return key ?? keyOf(salt, ...((await formerPassphrases(await readChange(this.objects), passphrase)) ?? []));
  }
}

/** What `pulumi stack init` stores. */
export function emptyStack(name: string, salt: string): string {
  const latest = {
    manifest: { time: new Date().toISOString(), magic: "", version: "" },
    secrets_providers: { type: "passphrase", state: { salt } },
  };
  return JSON.stringify({ version: 3, checkpoint: { stack: fullNameOf(name), latest } });
}

/** Undefined for a stack that no passphrase protects. */
export function saltOf({ deployment }: Checkpoint): string | undefined {
  const provider = (deployment as Deployment).secrets_providers;
  return provider?.type === "passphrase" ? provider.state?.salt : undefined;
}
