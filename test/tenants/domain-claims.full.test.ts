import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { capture } from "../../core/process";
import { engineEnvironment } from "../../engine/environment";
import { startEngineWorld } from "../support/engine-world";
import { describePostgres } from "../support/postgres";
import { startResolver } from "../support/resolver";

const DOMAIN = "ctf.customer.test";

async function race(settings: object) {
  const world = await startEngineWorld();
  const resolver = await startResolver({ nameServers: [], zones: new Map() });
  onTestFinished(() => Promise.all([world.close(), resolver.close()]).then(() => undefined));
  const given = { ...world.env, HIVEFORGE_RESOLVER: resolver.address, ...settings };
  const env = { ...engineEnvironment(given), NODE_OPTIONS: undefined };
  // It makes the database's tables.
  expect((await world.hiveforge(["status"], given)).code).toBe(0);
  const pulumi = async (...args: string[]) => {
    const { code, stdout, stderr } = await capture(["pulumi", ...args, "--non-interactive"], {
      cwd: world.folder,
      env,
    });
    return { code, output: stdout + stderr };
  };
  const specOf = (name: string) => world.tenant({ name, dns: "manual", servers: [{ role: "app" }], domains: [DOMAIN] });
  const names = ["one", "two"];
  for (const name of names) {
    const config = { "hiveforge:tenant": specOf(name) };
    writeFileSync(join(world.folder, `Pulumi.${name}.yaml`), JSON.stringify({ config }));
    expect(await pulumi("stack", "init", name)).toMatchObject({ code: 0 });
  }
  const up = (name: string) => pulumi("up", "--stack", name, "--yes", "--skip-preview");

  const runs = await Promise.all(names.map(up));
  expect(runs.map(({ code }) => code === 0).sort(), runs.map(({ output }) => output).join("\n")).toEqual([false, true]);
  const won = runs.findIndex(({ code }) => code === 0);
  const [winner, loser] = [names[won]!, names[1 - won]!];
  expect(runs[won]!.output).toMatch(new RegExp(`${DOMAIN} +CNAME +${winner}.ctfhive.test`));
  expect(runs[1 - won]!.output).toContain(`is a domain of the tenant ${winner}`);
  expect(JSON.parse((await pulumi("stack", "output", "domains", "--json", "--stack", winner)).output)).toEqual([
    { name: DOMAIN, records: [{ name: DOMAIN, type: "CNAME", content: `${winner}.ctfhive.test` }] },
  ]);

  const file = join(world.folder, "third.json");
  writeFileSync(file, JSON.stringify(specOf("three")));
  expect(await world.hiveforge(["up", file], given)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(winner),
  });

  expect(await pulumi("destroy", "--stack", winner, "--yes", "--skip-preview")).toMatchObject({ code: 0 });
  expect(await pulumi("preview", "--stack", loser)).toMatchObject({ code: 0 });
}

const TITLE = "goes to one of two runs that race, is refused to the command too, and is freed by a destroy";

describe("a domain under plain Pulumi, on files", () => it(TITLE, () => race({})));

describePostgres("a domain under plain Pulumi, on PostgreSQL", (newDatabase) =>
  it(TITLE, async () =>
    race({
      HIVEFORGE_DATABASE_URL: (await newDatabase()).url,
      PULUMI_BACKEND_URL: undefined,
      HIVEFORGE_AUDIT_KEY: "k".repeat(64),
    }),
  ),
);
