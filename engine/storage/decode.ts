import { createDecipheriv, pbkdf2 } from "node:crypto";
import { promisify } from "node:util";
import { isMapping, mapValues, parseObject } from "../../core/data";
import type { Environment } from "../../core/home";
import { type Checkpoint, SECRET_SIGNATURE } from "../checkpoint";
import { readPassphrase } from "../settings";

type Deployment = Checkpoint["deployment"] & { secrets_providers?: { type: string; state?: { salt?: string } } };

interface StackFile {
  version: number;
  checkpoint: { latest?: Deployment };
}

const KNOWN_VERSIONS = [3, 4];
const ROUNDS = 1_000_000;
const TAG_BYTES = 16;

/** Opens `v1:NONCE:TEXT`, which is AES-256-GCM with the tag at the end of the text. Throws on a wrong key. */
function decrypt(ciphertext: string, key: Buffer): string {
  const [version, nonce = "", text = ""] = ciphertext.split(":");
  if (version !== "v1") throw new Error("This secret is in an unknown format.");
  const bytes = Buffer.from(text, "base64");
  const cipher = createDecipheriv("aes-256-gcm", key, Buffer.from(nonce, "base64"));
  cipher.setAuthTag(bytes.subarray(-TAG_BYTES));
  return Buffer.concat([cipher.update(bytes.subarray(0, -TAG_BYTES)), cipher.final()]).toString();
}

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
  private readonly keys: Record<string, Promise<Buffer>> = {};

  constructor(private readonly env: Environment) {}

  /** Undefined for whatever it cannot open: the engine says better what is wrong with a stack or its passphrase. */
  async decode(text: string, withSecrets: boolean): Promise<Checkpoint | undefined> {
    try {
      const stored = asExport(text);
      if (!stored || !withSecrets || !text.includes('"ciphertext"')) return stored;
      const key = await this.keyOf(stored.deployment.secrets_providers);
      return withPlaintexts(stored, (ciphertext) => decrypt(ciphertext, key)) as Checkpoint;
    } catch {
      return undefined;
    }
  }

  /** Stretched off the main thread, where it would hold up every other tenant. */
  private keyOf(provider: Deployment["secrets_providers"]): Promise<Buffer> {
    const [version, salt] = provider?.state?.salt?.split(":") ?? [];
    if (provider?.type !== "passphrase" || version !== "v1" || !salt) throw new Error("It has no passphrase.");
    const bytes = Buffer.from(salt, "base64");
    return (this.keys[salt] ??= promisify(pbkdf2)(readPassphrase(this.env), bytes, ROUNDS, 32, "sha256"));
  }
}
