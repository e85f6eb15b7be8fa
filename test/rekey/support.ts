import { createDecipheriv, pbkdf2Sync } from "node:crypto";
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { FIXTURES, IN_FILES, TEST_KEYS, unpack } from "../release/support";
import { scratch } from "../support/tenants";

export const OLD = TEST_KEYS.PULUMI_CONFIG_PASSPHRASE;
export const NEW = "a-new-passphrase-for-the-tests";

export const fixture = (name: string) => join(FIXTURES, "0.1.0", name);

export function put(path: string, text: string | Buffer) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

/** A home as release 0.1.0 left it, with the passphrase in its file, and copies of the stack as the engine keeps them. */
export function releasedHome() {
  const home = scratch();
  const at = (...parts: string[]) => join(home, "stacks", ".pulumi", ...parts);
  const stacks: Record<string, string> = JSON.parse(unpack(fixture("stacks.json.br")));
  put(at("meta.yaml"), "version: 1\n");
  for (const [name, text] of Object.entries(stacks)) put(at("stacks", name), text);
  const stack = stacks[`hiveforge/${IN_FILES}.json`]!;
  const secure = /"ciphertext":"([^"]+)"/.exec(stack)![1];
  put(at("stacks", "hiveforge", `${IN_FILES}.json.bak`), stack);
  put(at("history", "hiveforge", IN_FILES, `${IN_FILES}-1.checkpoint.json`), stack);
  put(
    at("history", "hiveforge", IN_FILES, `${IN_FILES}-1.history.json`),
    JSON.stringify({ config: { "a:b": { secure } } }),
  );
  put(at("backups", "hiveforge", "destroyed", "destroyed.1.json.gz"), gzipSync(stack));
  put(join(home, "audit", `${IN_FILES}.jsonl`), unpack(fixture("audit.jsonl.br")));
  cpSync(fixture("audit.jsonl.checkpoint"), join(home, "audit", `${IN_FILES}.jsonl.checkpoint`));
  put(join(home, "passphrase"), `${OLD}\n`);
  put(join(home, "audit.key"), TEST_KEYS.HIVEFORGE_AUDIT_KEY);
  return { home, at, env: { HIVEFORGE_HOME: home } };
}

export const passphraseIn = (home: string) => readFileSync(join(home, "passphrase"), "utf8").trim();

const keys = new Map<string, Buffer>();

/**
 * What a passphrase decrypts of these places, by place, with every salt that they or `salts` hold. It shares no code with the
 * product, and takes anything that looks like a ciphertext for one.
 */
export function openedBy(passphrase: string, places: Record<string, string>, salts: string[] = []) {
  const tried = [...new Set([...salts, ...saltsIn(places)])].map((salt) => {
    const id = `${salt} ${passphrase}`;
    if (!keys.has(id)) keys.set(id, pbkdf2Sync(passphrase, Buffer.from(salt, "base64"), 1e6, 32, "sha256"));
    return keys.get(id)!;
  });
  const open = (key: Buffer, nonce: string, text: string) => {
    const bytes = Buffer.from(text, "base64");
    try {
      const cipher = createDecipheriv("aes-256-gcm", key, Buffer.from(nonce, "base64")).setAuthTag(bytes.subarray(-16));
      return [Buffer.concat([cipher.update(bytes.subarray(0, -16)), cipher.final()]).toString()];
    } catch {
      return [];
    }
  };
  const opened = Object.entries(places).map(([name, text]) => {
    const ciphertexts = [...text.matchAll(/v1:([\w+/]{16}):([\w+/=]+)/g)];
    return [name, ciphertexts.flatMap(([, nonce, body]) => tried.flatMap((key) => open(key, nonce!, body!)))] as const;
  });
  return Object.fromEntries(opened.filter(([, plaintexts]) => plaintexts.length > 0));
}

export function saltsIn(places: Record<string, string>) {
  return [...new Set(Object.values(places).flatMap((text) => text.match(/(?<=v1:)[\w+/]{11}=(?=:v1:)/g) ?? []))];
}
