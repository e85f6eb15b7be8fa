import { createHmac } from "node:crypto";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { canonicalJson } from "../../audit/canonical";
import { Secret } from "../../core/secret";
import { KEY, POSIX, checkpointOf, filledLog, newLog, recordsOf, scratch } from "./support";

const ZEROS = "0".repeat(64);
const hmac = (key: Buffer, text: string) => createHmac("sha256", key).update(text).digest();
/** RFC 5869 spelled out: extract with a salt of zeros, then expand one block. */
const hkdf = (info: string) => hmac(hmac(Buffer.alloc(32), KEY), `${info}\x01`);
const sign = (text: string) => hmac(hkdf("hiveforge audit v1 acme"), text).toString("hex");

describe("canonical JSON", () => {
  it.each([
    ["8000000000000000", "0"],
    ["0000000000000001", "5e-324"],
    ["7fefffffffffffff", "1.7976931348623157e+308"],
    ["4340000000000000", "9007199254740992"],
    ["4430000000000000", "295147905179352830000"],
    ["444b1ae4d6e2ef4f", "999999999999999900000"],
    ["444b1ae4d6e2ef50", "1e+21"],
    ["44b52d02c7e14af6", "1e+23"],
    ["3eb0c6f7a0b5ed8c", "9.999999999999997e-7"],
    ["3eb0c6f7a0b5ed8d", "0.000001"],
  ])("writes the double %s as %s", (bits, text) => {
    expect(canonicalJson(Buffer.from(bits, "hex").readDoubleBE())).toBe(text);
  });

  it("has no form for infinity", () => {
    expect(() => canonicalJson([Infinity])).toThrow(RangeError);
  });
});

describe("a record", () => {
  it("is signed as an independent computation signs it", async () => {
    const log = newLog();
    const head = await log.append({
      kind: "note",
      // Sorted by UTF-16 code unit: "10" before "9", and an emoji before U+FB33.
      keys: { "\ufb33": 1, "😀": 2, "€": 3, ö: 4, a: 5, B: 6, 9: 7, 10: 8, "\r": 9, "": 10 },
      numbers: [-0, 1e21, 1e-7, 4.5, 0.1 + 0.2],
      text: '\u000f\b\n"\\/\u007f\u2028e\u0301',
      rest: [null, true, {}, []],
    });
    const [record] = recordsOf(log);
    const expected = sign(
      '{"actor":"ops@desk","keys":{"":10,"\\r":9,"10":8,"9":7,"B":6,"a":5,"ö":4,"€":3,"😀":2,"\ufb33":1},' +
        `"kind":"note","numbers":[0,1e+21,1e-7,4.5,0.30000000000000004],"prev_sig":"${ZEROS}",` +
        '"rest":[null,true,{},[]],"run":"run-1","seq":0,"tenant":"acme",' +
        `"text":"\\u000f\\b\\n\\"\\\\/\u007f\u2028e\u0301","ts":"${record.ts}","v":1}`,
    );
    expect(record.sig).toBe(expected);
    expect(head).toEqual({ seq: 0, sig: expected });
    expect(record.ts).toMatch(/^\d{4}-\d\d-\d\dT[\d:.]{12}Z$/);
  });

  it("that another program wrote to the format verifies and can be followed", async () => {
    const log = newLog();
    const body = { actor: "a", kind: "run", prev_sig: ZEROS, run: "r", seq: 0, tenant: "acme", ts: "2025-01-01", v: 1 };
    const sig = sign(JSON.stringify(body));
    writeFileSync(log.path, `${JSON.stringify({ sig, ...body }, null, 1).replaceAll("\n", "")}\n`);
    expect(await log.verifyChain()).toMatchObject({ verdict: "no-checkpoint", records: 1 });
    await log.append({ kind: "run" });
    expect(recordsOf(log)[1].prev_sig).toBe(sig);
  });

  it("takes its run and actor from the entry, but never the chain's fields", async () => {
    const log = newLog();
    const forged = { v: 2, seq: 7, ts: "never", tenant: "other", prev_sig: "x", sig: "y", dry_run: true };
    const { sig } = await log.append({ kind: "run", run: "r2", actor: "ci", ...forged });
    const ts = expect.stringMatching(/Z$/);
    expect(recordsOf(log)).toEqual([
      { v: 1, seq: 0, ts, tenant: "acme", run: "r2", actor: "ci", kind: "run", prev_sig: ZEROS, sig },
    ]);
  });

  it("of a dry run says so", async () => {
    const log = newLog({ dryRun: true });
    await log.append({ kind: "run", dry_run: false });
    expect(recordsOf(log)[0].dry_run).toBe(true);
    expect((await log.verifyChain()).ok).toBe(true);
  });

  it("holds values as JSON has them, in well-formed text", async () => {
    const log = newLog();
    const odd = JSON.parse('{"__proto__":{"a":1}}');
    const text = "\ud83d \\ud83d \\\udc00";
    await log.append({ kind: "note", when: new Date(0), gone: undefined, held: new Secret("s3cret"), odd, text });
    const [record] = recordsOf(log);
    expect(record).toMatchObject({ when: "1970-01-01T00:00:00.000Z", held: "[redacted]" });
    expect(record.text).toBe("\ufffd \\ud83d \\\ufffd");
    expect(record).not.toHaveProperty("gone");
    expect(JSON.stringify(record.odd)).toBe('{"__proto__":{"a":1}}');
    expect((await log.verifyChain()).ok).toBe(true);
  });
});

it("signs the checkpoint and names the key as documented", async () => {
  const log = await filledLog(2);
  const keyId = hkdf("hiveforge audit key id v1").toString("hex", 0, 8);
  const body = { head: { seq: 1, sig: recordsOf(log)[1].sig }, key_id: keyId, tenant: "acme", v: 1 };
  const sig = hmac(hkdf("hiveforge audit checkpoint v1 acme"), JSON.stringify(body)).toString("hex");
  expect(JSON.parse(readFileSync(checkpointOf(log), "utf8"))).toEqual({ ...body, sig });
  expect(newLog({ tenant: "other" }).keyId).toBe(keyId);
});

it.runIf(POSIX)("keeps its files and folder private", async () => {
  const log = await filledLog(1, { path: join(scratch(), "new", "log.jsonl") });
  const modes = [log.path, checkpointOf(log), dirname(log.path)].map((path) => statSync(path).mode & 0o777);
  expect(modes).toEqual([0o600, 0o600, 0o700]);
});
