import fc from "fast-check";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { utils } from "ssh2";
import { describe, expect, it } from "vitest";
import { keyPairFromSeed } from "../../core/key-pair";

describe("the tenant's key", () => {
  it("signs what its public half verifies, for any seed", () => {
    const signs = (seed: Uint8Array) => {
      const pair = keyPairFromSeed(Buffer.from(seed));
      const [secret, open] = [utils.parseKey(pair.privateKey), utils.parseKey(pair.publicKey)];
      if (secret instanceof Error || open instanceof Error) return false;
      return open.verify("text", secret.sign("text"));
    };
    const seeds = fc.uint8Array({ minLength: 32, maxLength: 32 });
    fc.assert(fc.property(seeds, signs), { seed: 1, numRuns: 600, examples: [[new Uint8Array(32)]] });
  });

  it("is RFC 8032's for that seed, as OpenSSH reads it", () => {
    const pair = keyPairFromSeed(
      Buffer.from("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60", "hex"),
    );
    const folder = mkdtempSync(join(tmpdir(), "hf-key-"));
    writeFileSync(join(folder, "id"), pair.privateKey, { mode: 0o600 });
    const line = execFileSync("ssh-keygen", ["-yf", join(folder, "id")], { encoding: "utf8" }).trim();
    rmSync(folder, { recursive: true });
    expect(line).toBe(pair.publicKey);
    expect(Buffer.from(line.split(" ")[1]!, "base64").subarray(-32).toString("hex")).toBe(
      "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a",
    );
  });
});
