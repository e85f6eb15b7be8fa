import { chmodSync, existsSync, readFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { checkMachine } from "../../cli/doctor-checks";
import { rekey } from "../../control-plane/rekey";
import { tenantAuditLog } from "../../tenants/audit/verify";
import { destroyTenant } from "../../tenants/destroy";
import { tenantCredentials } from "../../tenants/logins";
import { IN_FILES } from "../release/support";
import { filesUnder } from "../support/secrets";
import { OLD, fixture, openedBy, passphraseIn, releasedHome, saltsIn } from "./support";

it("puts all that release 0.1.0 stored under a new passphrase, and refuses the old one", async () => {
  const { home, at, env } = releasedHome();
  const stack = at("stacks", "hiveforge", `${IN_FILES}.json`);
  chmodSync(stack, 0o660);
  const before = filesUnder(at());
  const notes: string[] = [];

  const result = await rekey({ env, onProgress: (event) => notes.push(JSON.stringify(event)) });
  expect(result).toMatchObject({ stacks: 2, copies: 4, passphraseFile: join(home, "passphrase"), warnings: [] });
  const passphrase = passphraseIn(home);
  expect(openedBy(passphrase, filesUnder(at()))).toEqual(openedBy(OLD, before));
  expect(openedBy(OLD, filesUnder(home), saltsIn(before))).toEqual({});
  expect(saltsIn(filesUnder(home))).toHaveLength(1);
  expect(statSync(stack).mode & 0o777).toBe(0o660);

  const holders = Object.entries(filesUnder(home)).filter(([, text]) => text.includes(passphrase));
  expect(holders.map(([path]) => path)).toEqual([result.passphraseFile]);
  expect(JSON.stringify([notes, result])).not.toContain(passphrase);
  const kept = readdirSync(home).find((name) => name.startsWith("passphrase.until-"))!;
  expect([readFileSync(join(home, kept), "utf8"), existsSync(join(home, "passphrase.new"))]).toEqual([
    `${OLD}\n`,
    false,
  ]);

  const facts = JSON.parse(readFileSync(fixture("facts.json"), "utf8"));
  expect(await tenantAuditLog(IN_FILES, { env }).verifyChain()).toMatchObject({
    verdict: "intact",
    records: facts.records + 1,
  });
  expect(await tenantCredentials(IN_FILES, { env })).toMatchObject(facts.credentials);

  const stale = { env: { ...env, PULUMI_CONFIG_PASSPHRASE: OLD } };
  const checks = await checkMachine({ ...stale.env, XDG_CACHE_HOME: home });
  expect(checks).toContainEqual(expect.objectContaining({ name: "Passphrase", state: "problem" }));
  for (const attempt of [tenantCredentials, destroyTenant]) {
    await expect(attempt(IN_FILES, stale)).rejects.toThrow(/This is a former passphrase: \S+ changed it at 20/);
  }
});
