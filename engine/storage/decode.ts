import { createDecipheriv, pbkdf2 } from "node:crypto";
import { promisify } from "node:util";
import { isMapping, mapValues } from "../../core/data";
import type { Environment } from "../../core/home";
import { type Checkpoint, SECRET_SIGNATURE } from "../../tenants/stack/state";
import { readPassphrase } from "../settings";

interface StackFile {
  version: number;
  features?: string[];
  checkpoint: {
    latest?: Checkpoint["deployment"] & { secrets_providers?: { type: string; state?: { salt?: string } } };
  };
}

const KNOWN_VERSIONS = [3, 4];
const ROUNDS = 1_000_000;
const TAG_BYTES = 16;

/** Opens `v1:NONCE:TEXT`, which is AES-256-GCM with the tag at the end of the text. Throws on a wrong key. */
function decrypt(sealed: string, key: Buffer): string {
  const [version, nonce = "", text = ""] = sealed.split(":");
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

/** Turns a stack as the engine stores it into what `pulumi stack export` gives. */
export class StackDecoder {
  private readonly keys = new Map<string, Promise<Buffer>>();

  constructor(private readonly env: Environment) {}

  /** Undefined for whatever it cannot open: the engine says better what is wrong with a stack or its passphrase. */
  async decode(text: string, withSecrets: boolean): Promise<Checkpoint | undefined> {
    try {
      const { checkpoint, ...format } = JSON.parse(text) as StackFile;
      if (!KNOWN_VERSIONS.includes(format.version)) return undefined;
      const { latest = {} } = checkpoint;
      if (!withSecrets || !text.includes('"ciphertext"')) return { ...format, deployment: latest };
      const key = await this.keyOf(latest.secrets_providers);
      return { ...format, deployment: withPlaintexts(latest, (sealed) => decrypt(sealed, key)) as typeof latest };
    } catch {
      return undefined;
    }
  }

  /** Stretched off the main thread, where it would hold up every other tenant. */
  private keyOf(provider: { type: string; state?: { salt?: string } } | undefined): Promise<Buffer> {
    const [version, salt] = provider?.state?.salt?.split(":") ?? [];
    if (provider?.type !== "passphrase" || version !== "v1" || !salt) throw new Error("It has no passphrase.");
    const key =
      this.keys.get(salt) ??
      promisify(pbkdf2)(readPassphrase(this.env), Buffer.from(salt, "base64"), ROUNDS, 32, "sha256");
    this.keys.set(salt, key);
    return key;
  }
}
