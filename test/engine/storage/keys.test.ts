import { pbkdf2 } from "node:crypto";
import { mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { newSalt } from "../../../engine/storage/cipher";

// Few rounds, since only the number of stretchings matters here.
vi.mock("node:crypto", async (original) => {
  const real = await original<typeof import("node:crypto")>();
  return { ...real, pbkdf2: vi.fn((text, salt, _, size, hash, done) => real.pbkdf2(text, salt, 1, size, hash, done)) };
});

let home: string;
const folder = () => join(home, "index", "keys");
beforeEach(() => void (home = mkdtempSync(join(tmpdir(), "hf-keys-"))));
afterEach(() => rmSync(home, { recursive: true }));

/** As a new process would. */
async function open(passphrase: string, stacks: { salt: string }[]) {
  vi.resetModules();
  const { stackKey } = await import("../../../engine/storage/keys.js");
  vi.mocked(pbkdf2).mockClear();
  const keys = [];
  for (const { salt } of stacks)
    keys.push(await stackKey(salt, { HIVEFORGE_HOME: home, PULUMI_CONFIG_PASSPHRASE: passphrase }));
  return { keys, stretchings: vi.mocked(pbkdf2).mock.calls.length };
}

const fleetUnder = (passphrase: string) => Promise.all([1, 2, 3].map(() => newSalt(passphrase)));

it("stretches the passphrase once for stacks with salts of their own, and stores no key in the clear", async () => {
  const stacks = await fleetUnder("right");
  const keys = stacks.map(({ key }) => key);
  expect(await open("right", stacks)).toEqual({ keys, stretchings: 3 });
  expect(await open("right", stacks)).toEqual({ keys, stretchings: 1 });
  const stored = readdirSync(folder()).map((name) => name + readFileSync(join(folder(), name), "latin1"));
  for (const form of ["hex", "base64", "latin1"] as const) {
    for (const key of keys) expect(stored.join()).not.toContain(key.toString(form));
  }
});

it("gives a wrong passphrase no key, and loses nothing to it", async () => {
  const stacks = await fleetUnder("right");
  await open("right", stacks);
  expect((await open("wrong", stacks)).keys).toEqual([undefined, undefined, undefined]);
  expect((await open("right", stacks)).stretchings).toBe(1);
});

it("drops what it kept under a former passphrase", async () => {
  await open("former", await fleetUnder("former"));
  const { salt, key } = await newSalt("present");
  expect((await open("present", [{ salt }])).keys).toEqual([key]);
  expect(readdirSync(folder()).map((name) => readFileSync(join(folder(), name), "utf8"))).toEqual([salt]);
});

it("gives the right keys from files that are damaged, swapped or cannot be written", async () => {
  const stacks = await fleetUnder("right");
  const keys = stacks.map(({ key }) => key);
  await open("right", stacks);
  const [one = "", other = ""] = readdirSync(folder()).flatMap((name) => (name === "salt" ? [] : join(folder(), name)));
  writeFileSync(one, readFileSync(other));
  writeFileSync(other, "v1:");
  expect((await open("right", stacks)).keys).toEqual(keys);
  writeFileSync(join(folder(), "salt"), "damaged");
  expect((await open("right", stacks)).keys).toEqual(keys);
  rmSync(join(home, "index"), { recursive: true });
  writeFileSync(join(home, "index"), "");
  expect((await open("right", stacks)).keys).toEqual(keys);
});
