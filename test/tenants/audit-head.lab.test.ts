import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { type EngineWorld, startEngineWorld } from "../support/engine-world";
import { describePostgres } from "../support/postgres";

const vpn = (name: string) => ({ name, servers: [{ role: "vpn" }] });

describe("a lost audit log, on the engine", () => {
  let world: EngineWorld;
  const json = async (args: string[], env = {}) => {
    const { code, stdout, stderr } = await world.hiveforge([...args, "--json"], env);
    return { code, stderr, ...JSON.parse(stdout) };
  };

  beforeAll(async () => void (world = await startEngineWorld()));
  afterAll(() => world?.close());

  describePostgres("in a database", (newDatabase) => {
    it("is seen when its rows are rolled back, and a lost key is replaced", async () => {
      const database = await newDatabase();
      const env = { HIVEFORGE_DATABASE_URL: database.tcpUrl, HIVEFORGE_HOME: join(world.folder, "second-home") };
      const spec = join(world.folder, "rows.json");
      writeFileSync(spec, JSON.stringify(world.tenant(vpn("rows"))));
      const { audit } = await json(["up", spec], env);
      expect(audit).toMatchObject({ verdict: "intact" });
      await database.query("CREATE TABLE older AS SELECT checkpoint FROM hiveforge.audit_chains");
      expect((await world.hiveforge(["vpn", "list", "rows"], env)).code).toBe(0);
      await database.query("DELETE FROM hiveforge.audit_records WHERE seq >= $1", [audit.records]);
      await database.query("UPDATE hiveforge.audit_chains SET checkpoint = (SELECT checkpoint FROM older)");
      expect(await json(["audit", "verify", "rows"], env)).toMatchObject({ code: 1, verdict: "truncated" });

      rmSync(join(env.HIVEFORGE_HOME, "audit.key"));
      const restart = ["audit", "restart", "rows", "--yes"];
      expect(await world.hiveforge(restart, env)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining("--new-key"),
      });
      expect(await json([...restart, "--new-key"], env)).toMatchObject({ code: 0, verdict: "restarted" });
      const kept = "SELECT FROM hiveforge.audit_records WHERE tenant LIKE 'rows.lost-%'";
      expect(await database.query(kept)).toHaveLength(audit.records);
      expect(await json(["destroy", "rows", "--yes"], env)).toMatchObject({ code: 0, audit: { verdict: "restarted" } });
      expect(JSON.parse((await world.hiveforge(["status", "--json"], env)).stdout)).toMatchObject([{ slug: "rows" }]);
    });
  });
});
