import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";

const OPENSSL = "pkeyutl -verify -rawin -pubin -inkey public.pem -in statement.json -sigfile statement.sig".split(" ");
export const isSigned = (cwd: string) => spawnSync("openssl", OPENSSL, { cwd }).status === 0;
export const read = (folder: string, name: string) => readFileSync(join(folder, name), "utf8");

/** As an auditor checks it. Gives the statement and the records. */
export function checked(folder: string, publicKey: string) {
  expect(readdirSync(folder).sort()).toEqual(["audit.jsonl", "public.pem", "statement.json", "statement.sig"]);
  expect([isSigned(folder), read(folder, "public.pem")]).toEqual([true, publicKey]);
  const [statement, text] = [JSON.parse(read(folder, "statement.json")), read(folder, "audit.jsonl")];
  const last = JSON.parse(text.trimEnd().split("\n").at(-1)!);
  expect(statement).toMatchObject({
    sha256: createHash("sha256").update(text).digest("hex"),
    head: { seq: last.seq, sig: last.sig },
  });
  return { statement, text, last };
}
