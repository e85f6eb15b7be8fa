import { gunzipSync } from "node:zlib";
import { encodingsOf } from "../../audit/redact";
import { isMapping } from "../../core/data";
import { type Problem, unlessThrows } from "../../core/errors";

const LARGEST_UNPACKED = 1 << 20;

const SHAPES: [RegExp, string][] = [
  [/-----BEGIN [A-Z0-9 ]*PRIVATE KEY|\bPrivateKey\s*=\s*[A-Za-z0-9+/]{43}=|AGE-SECRET-KEY-1/, "a private key"],
  [
    /\b(gh[pousr]_\w{30}|github_pat_\w{30}|glpat-[\w-]{20}|[sr]k_live_\w{16}|xox[abpr]-[\w-]{10}|AKIA[A-Z0-9]{16})/,
    "an API token",
  ],
  [
    /\b(Bearer\s+|[\w-]*(token|secret|password|api[_-]?key)[\w-]*["']?(\s*[=:]\s*|(?<=--[\w-]+)\s+)["']?)(?![/$])[\w+/.-]{20}/i,
    "an API token",
  ],
  [/\b[a-z][a-z0-9+]*:\/\/[^\s/:@]+:(?!\$)[^\s/@]{8,}@/i, "a password in a URL"],
];

/** Where `data` holds one of `known`, or anything shaped like a secret. No message repeats the value. */
export function secretsIn(data: unknown, known: readonly string[], path: string): Problem[] {
  const forms = known.flatMap(encodingsOf);
  return textsOf(data, path).flatMap(([at, text]) => {
    const found = forms.some((form) => text.includes(form))
      ? "one of this tenant's secrets"
      : SHAPES.find(([shape]) => shape.test(text))?.[1];
    const advice = "Any process on the server can read user-data, so pass it in `app.secretEnv` instead.";
    return found ? [{ path: at, message: `This holds what looks like ${found}. ${advice}` }] : [];
  });
}

function textsOf(value: unknown, path: string): [path: string, text: string][] {
  if (typeof value === "string") return [[path, value]];
  if (Array.isArray(value)) {
    // The words of one command are read together, since a flag and its value are two of them.
    if (/cmd\[\d+\]$/.test(path)) return [[path, value.join(" ")]];
    return value.flatMap((item, index) => textsOf(item, `${path}[${index}]`));
  }
  if (!isMapping(value)) return [];
  const plain =
    typeof value.content === "string" ? { ...value, content: decoded(value.content, value.encoding) } : value;
  return Object.entries(plain).flatMap(([key, item]) => textsOf(item, `${path}.${key}`));
}

/** The text of a `write_files` entry as it will be on disk. */
export function decoded(content: string, encoding: unknown): string {
  if (typeof encoding !== "string" || !encoding.endsWith("64")) return content;
  const bytes = Buffer.from(content, "base64");
  if (!encoding.startsWith("gz")) return bytes.toString();
  // First boot fails on what does not unpack, and says so.
  return unlessThrows(() => gunzipSync(bytes, { maxOutputLength: LARGEST_UNPACKED }).toString()) ?? content;
}
