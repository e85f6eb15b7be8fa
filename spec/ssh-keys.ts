// Public keys are parsed here by hand: ssh2 is slow to load, which every command would pay, and knows no FIDO (sk-) keys.
import { createHash, createPublicKey } from "node:crypto";
import type { ParsedKey } from "ssh2";
import { refuse } from "../core/data";
import { unlessThrows } from "../core/errors";

const ED25519 = "ssh-ed25519";
const MIN_RSA_BITS = 2048;

/** A key's type and then its data, wherever in a line they are. */
const KEY_IN_LINE = /(?:^|\s)((?:ssh|ecdsa|sk)-[\w@.-]+)\s+(\S+)/;
const ENCRYPTED_PEM = /ENCRYPTED PRIVATE KEY|Proc-Type: 4,ENCRYPTED/;
const OPENSSH_FILE = /-----BEGIN OPENSSH PRIVATE KEY-----([^-]+)-----END/;
const OPENSSH_MAGIC = "openssh-key-v1\0";
const USE_AGENT = "Add it to your agent with ssh-add, and give its .pub file as agentKey.";
const DAMAGED = "the key is damaged or cut short. Copy the whole line from the .pub file again.";

/** For each type, whether the fields that follow the type's name in its data make a key. */
const KEY_TYPES = new Map<string, (fields: Buffer[]) => boolean>([
  [ED25519, (fields) => fields.length === 1 && fields[0]?.length === 32],
  ["sk-ssh-ed25519@openssh.com", (fields) => fields.length === 2 && fields[0]?.length === 32],
  ["ssh-rsa", (fields) => fields.length === 2 && fields.every((field) => field.length > 0)],
  ["ecdsa-sha2-nistp256", (fields) => fields.length === 2 && isPointOn(256, fields)],
  ["ecdsa-sha2-nistp384", (fields) => fields.length === 2 && isPointOn(384, fields)],
  ["ecdsa-sha2-nistp521", (fields) => fields.length === 2 && isPointOn(521, fields)],
  ["sk-ecdsa-sha2-nistp256@openssh.com", (fields) => fields.length === 3 && isPointOn(256, fields)],
]);

/** Tells a key, even a bad one, from the path of a file. */
export function isKeyText(text: string): boolean {
  return /\n|PRIVATE KEY|---- BEGIN|(^|\s)AAAA\S{16}|^(ssh|ecdsa|sk)-[\w@.-]+\s/.test(text.trim());
}

export function holdsPrivateKey(text: string): boolean {
  return /PRIVATE KEY-|PuTTY-User-Key-File/.test(text);
}

/** The keys of an `authorized_keys` or `.pub` file, each as `TYPE DATA [COMMENT]`. */
export function publicKeysIn(text: string): string[] {
  if (holdsPrivateKey(text)) refuse("is a private key, which must stay with you. Give its public half, the .pub file.");
  if (text.includes("BEGIN SSH2 PUBLIC KEY")) refuse("is not in OpenSSH's format. Convert it: ssh-keygen -i -f FILE");
  const lines = significantLines(text);
  if (lines.length === 0) refuse("holds no key. Give a .pub file, such as ~/.ssh/id_ed25519.pub.");
  return lines.map((line) => {
    const { before, key, comment } = splitKeyLine(line);
    if (before) refuse("has options before the key, which are not supported. Start the line at the key's type.");
    if (/\p{Cc}/u.test(comment)) refuse("has a control character in the key's comment. Remove it.");
    if (KEY_IN_LINE.exec(comment)?.[2]?.startsWith("AAAA")) refuse("has two keys on one line. Give each its own line.");
    return comment ? `${key} ${comment}` : key;
  });
}

/** The ed25519 key of a `.pub` line, a `known_hosts` line or all that `ssh-keyscan` printed, as `TYPE DATA`. */
export function hostKeyIn(text: string): string {
  const lines = significantLines(text).filter((line) => KEY_IN_LINE.exec(line)?.[1] === ED25519);
  if (lines.some((line) => line.startsWith("@"))) refuse("is marked as revoked or as a CA. Give the server's own key.");
  const [key, other] = new Set(lines.map((line) => splitKeyLine(line).key));
  if (other) refuse("holds several ed25519 keys. Give this server's alone.");
  return key ?? refuse("must be an ed25519 key. Copy the line in the server's /etc/ssh/ssh_host_ed25519_key.pub.");
}

/** A private key that logs in with nobody there to type a passphrase. */
export function privateKeyIn(text: string): string {
  const key = `${significantLines(text).join("\n")}\n`;
  if (key.startsWith("PuTTY")) refuse("is in PuTTY's format. Export it from PuTTYgen as an OpenSSH key.");
  if (!holdsPrivateKey(key)) {
    refuse(
      "is not a private key. Give the file without .pub, such as ~/.ssh/id_ed25519, or give this as ssh.agentKey.",
    );
  }
  const header = headerOf(key);
  if (header && isSecurityKey(header.publicKey))
    refuse(`is a security key, which signs through an agent. ${USE_AGENT}`);
  if (ENCRYPTED_PEM.test(key) || header?.isEncrypted) {
    refuse(`is protected by a passphrase, which hiveforge cannot ask for. ${USE_AGENT}`);
  }
  const parsed = parseKey(key);
  if (!parsed || parsed instanceof Error) {
    refuse(
      "is damaged, or not an ed25519, RSA or ECDSA key in OpenSSH's format. To convert one: ssh-keygen -p -f FILE",
    );
  }
  if (parsed.type === "ssh-dss") refuseWeak("a DSA key");
  return key;
}

/** A private key's file as it can log in: itself, or its public half if only an agent can use it. */
export function loginKeyIn(text: string): string {
  const header = headerOf(text);
  const needsAgent = header && (header.isEncrypted || isSecurityKey(header.publicKey));
  return needsAgent ? splitKeyLine(header.publicKey).key : privateKeyIn(text);
}

/** What `loginKeyIn` gave, under the name that a spec and a login have for it. */
export function asLoginKey(key: string): { privateKey: string } | { agentKey: string } {
  return holdsPrivateKey(key) ? { privateKey: key } : { agentKey: key };
}

/** The one public key in a `.pub` file, as `TYPE DATA`. */
export function onePublicKeyIn(text: string): string {
  const [key = "", other] = publicKeysIn(text);
  return other ? refuse("holds several keys. Give the one that logs in.") : splitKeyLine(key).key;
}

/** `TYPE DATA`, of a public key or of a private one. */
export function publicHalfOf(text: string): string {
  if (!holdsPrivateKey(text)) return onePublicKeyIn(text);
  const key = loginKeyIn(text);
  if (!holdsPrivateKey(key)) return key;
  const parsed = parseKey(key) as ParsedKey;
  return `${parsed.type} ${parsed.getPublicSSH().toString("base64")}`;
}

export function isSecurityKey(publicKey: string): boolean {
  return publicKey.startsWith("sk-");
}

export function blobOf(publicKey: string): Buffer {
  return Buffer.from(publicKey.split(" ")[1] ?? "", "base64");
}

/** Comments do not count. */
export function isAmong(publicKey: string, keys: readonly string[]): boolean {
  return keys.some((key) => blobOf(key).equals(blobOf(publicKey)));
}

/** As `ssh-add -l` prints it. */
export function fingerprintOf(publicKey: string): string {
  return `SHA256:${createHash("sha256").update(blobOf(publicKey)).digest("base64").replace(/=+$/, "")}`;
}

function parseKey(key: string): ParsedKey | Error {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- slow to load, and few tenants need it
  return (require("ssh2") as typeof import("ssh2")).utils.parseKey(key);
}

/** What a whole private key in OpenSSH's format shows without its passphrase (OpenSSH's PROTOCOL.key). */
function headerOf(text: string): { publicKey: string; isEncrypted: boolean } | undefined {
  const file = Buffer.from(OPENSSH_FILE.exec(text)?.[1] ?? "", "base64");
  if (file.toString("latin1", 0, OPENSSH_MAGIC.length) !== OPENSSH_MAGIC) return undefined;
  return unlessThrows(() => {
    const after = (start: number): number => start + 4 + file.readUInt32BE(start);
    // The cipher, the key derivation and its options are followed by the number of keys.
    const start = after(after(after(OPENSSH_MAGIC.length))) + 4;
    const [cipher] = fieldsOf(file.subarray(OPENSSH_MAGIC.length, start - 4));
    const blob = file.subarray(start + 4, after(start));
    const publicKey = `${fieldsOf(blob)[0]?.toString()} ${blob.toString("base64")}`;
    return { publicKey, isEncrypted: cipher?.toString() !== "none" };
  });
}

function significantLines(text: string): string[] {
  return text
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => line !== "" && !line.startsWith("#"));
}

function refuseWeak(what: string): never {
  refuse(`is ${what}, which is too weak. Make a new one: ssh-keygen -t ed25519`);
}

function splitKeyLine(line: string): { before: string; key: string; comment: string } {
  const match = KEY_IN_LINE.exec(line);
  if (!match) refuse('is not an OpenSSH public key. Give each key on one line, such as "ssh-ed25519 AAAA...".');
  const [whole, type = "", data = ""] = match;
  if (type === "ssh-dss") refuseWeak("a DSA key");
  const isSound = KEY_TYPES.get(type) ?? refuse("is not an ed25519, RSA or ECDSA key. Make one: ssh-keygen -t ed25519");
  const blob = Buffer.from(data, "base64");
  const [name, ...fields] = fieldsOf(blob);
  if (blob.toString("base64") !== data || name?.toString() !== type || !isSound(fields)) refuse(DAMAGED);
  if (type === "ssh-rsa" && BigInt(`0x${fields[1]?.toString("hex")}`).toString(2).length < MIN_RSA_BITS) {
    refuseWeak(`an RSA key of under ${MIN_RSA_BITS} bits`);
  }
  const comment = line.slice(match.index + whole.length).trim();
  return { before: line.slice(0, match.index), key: `${type} ${data}`, comment: comment.replace(/\s+/g, " ") };
}

/** A key's data is a run of fields, each after its length in four bytes (RFC 4251). */
function fieldsOf(blob: Buffer): Buffer[] {
  const fields: Buffer[] = [];
  for (let start = 4; start - 4 < blob.length;) {
    const end = start > blob.length ? Infinity : start + blob.readUInt32BE(start - 4);
    if (end > blob.length) refuse(DAMAGED);
    fields.push(blob.subarray(start, end));
    start = end + 4;
  }
  return fields;
}

function isPointOn(bits: number, [curve, point]: Buffer[]): boolean {
  const size = Math.ceil(bits / 8);
  if (curve?.toString() !== `nistp${bits}` || point?.length !== 1 + 2 * size) return false;
  const [x, y] = [1, 1 + size].map((start) => point.subarray(start, start + size).toString("base64url"));
  const key = { kty: "EC", crv: `P-${bits}`, x, y };
  return unlessThrows(() => createPublicKey({ format: "jwk", key })) !== undefined;
}
