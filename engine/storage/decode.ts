import { isMapping, mapValues, parseObject } from "../../core/data";
import type { Environment } from "../../core/home";
import { type Checkpoint, SECRET_SIGNATURE } from "../checkpoint";
import { readPassphrase } from "../settings";
import { decrypt, keyOf } from "./cipher";
import type { BackendObjects } from "./objects";
import { formerPassphrases, readChange } from "./passphrase-change";

type Deployment = Checkpoint["deployment"] & { secrets_providers?: { type: string; state?: { salt?: string } } };

interface StackFile {
  version: number;
  checkpoint: { latest?: Deployment };
}

const KNOWN_VERSIONS = [3, 4];

function withPlaintexts(value: unknown, open: (ciphertext: string) => string): unknown {
  if (Array.isArray(value)) return value.map((item) => withPlaintexts(item, open));
  if (!isMapping(value)) return value;
  const { ciphertext, ...rest } = value;
  if (!(SECRET_SIGNATURE in value) || typeof ciphertext !== "string") {
    return mapValues(value, (item) => withPlaintexts(item, open));
  }
  // A secret within a secret is not encrypted again, though it is stored under the same name.
  return { ...rest, plaintext: JSON.stringify(withPlaintexts(JSON.parse(open(ciphertext)), (inner) => inner)) };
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
      return withPlaintexts(stored, (ciphertext) => decrypt(ciphertext, key).toString()) as Checkpoint;
    } catch {
      return undefined;
    }
  }

  /** A change of the passphrase that is under way may not have reached the stack yet. */
  private async keyOf(salt: string): Promise<Buffer | undefined> {
    const passphrase = readPassphrase(this.env);
    const key = await keyOf(salt, passphrase);
    return key ?? keyOf(salt, ...((await formerPassphrases(await readChange(this.objects), passphrase)) ?? []));
  }
}

/** Undefined for a stack that no passphrase protects. */
export function saltOf({ deployment }: Checkpoint): string | undefined {
  const provider = (deployment as Deployment).secrets_providers;
  return provider?.type === "passphrase" ? provider.state?.salt : undefined;
}
