import { chmodSync, cpSync, readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { installPackages } from "../../../lab/system/packages";
import { workspace } from "../../cli/support";
import { FIXTURES, IN_FILES, TEST_KEYS } from "../../release/support";
import { scratch } from "../../support/tenants";

it("reads back a backup of the first release, and finds one changed bit in it", async () => {
  await installPackages(["restic"], process.env, console.log);
  const repository = join(scratch(), "backup");
  cpSync(join(FIXTURES, "0.1.0", "backup"), repository, { recursive: true });
  const { run } = workspace({ ...TEST_KEYS, PATH: `${process.env.PATH}`, XDG_CACHE_HOME: scratch() });
  const verify = async () => {
    const { code, out } = await run(["backup", IN_FILES, "--verify", "--repo", repository, "--json"]);
    return { code, ...JSON.parse(out) };
  };
  const whole = await verify();
  expect(whole).toMatchObject({ code: 0, ok: true, damaged: [] });
  expect(whole.parts.length).toBeGreaterThan(3);

  const [largest] = readdirSync(join(repository, "data"), { recursive: true })
    .map((name) => join(repository, "data", `${name}`))
    .filter((path) => statSync(path).isFile())
    .sort((a, b) => statSync(b).size - statSync(a).size);
  const pack = readFileSync(largest!);
  pack[100]! ^= 1;
  chmodSync(largest!, 0o600);
  writeFileSync(largest!, pack);
  expect(await verify()).toMatchObject({
    code: 1,
    ok: false,
    damaged: [{ reason: expect.stringMatching(/cannot be read/) }],
  });
});
