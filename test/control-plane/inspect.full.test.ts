import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { run } from "../../core/process";
import { describeLab, hostEnv } from "../support/lab";
import { describePostgres } from "../support/postgres";
import { python, versionAt } from "../support/releases";
import { HIVEFORGE, NOTHING, inClouds, scratch } from "../support/tenants";
import { trafficApp } from "../support/traffic";
import { Client, TOKEN, launch, specOf } from "./support";

const [LEAKED, FRESH] = ["the-leaked-password", "the-fresh-password"];
const PRINTS = `[print("line", n) for n in range(20)]; p = os.environ["DB_PASSWORD"]; print(p, p[4:9].upper()); time.sleep(1e6)`;
const filesOf = (version: string, password: string) => ({
  "./app.env": `APP_VERSION=${version}\nDB_PASSWORD=${password}\n`,
});

describeLab("hiveforge serve --lab, with a named token", () => {
  describePostgres("and one real server", (newDatabase) => {
    let service: Awaited<ReturnType<typeof launch>>;
    let env: Record<string, string | undefined>;
    let ann: Client;
    const command = (...words: string[]) => run([...HIVEFORGE, ...words, "--lab"], { env });

    beforeAll(async () => {
      env = { ...hostEnv(), HIVEFORGE_API_TOKEN: TOKEN, HIVEFORGE_LAB_DATABASE_URL: (await newDatabase()).url };
      const quiet = ["--watch-seconds", "0", "--check-hours", "0", "--backup-hours", "0"];
      service = await launch(["serve", "--lab", "--port", "0", ...quiet], env);
      expect(service.output()).toContain("(lab)");
      ann = new Client(service.url, (await command("token", "create", "ann", "--access", "full")).trim());
      const services = { web: { ...trafficApp(), env_file: "app.env" }, job: python(PRINTS, { env_file: "app.env" }) };
      const spec = specOf("Inspected", { app: { compose: { services }, files: filesOf("1", LEAKED) } });
      expect((await ann.send("POST", "/tenants", { ...spec, wallClockCapSeconds: 900 })).status).toBe(202);
      expect(await ann.settled("inspected", 900)).toMatchObject({ status: "ACTIVE", error: null });
    });
    afterAll(async () => {
      const { status } = await service.api.send("DELETE", "/tenants/inspected?backup=false");
      if (status === 202) await service.api.settled("inspected", 600);
      await service.signal("SIGTERM");
      expect(await inClouds("inspected")).toEqual(NOTHING);
    });

    it("shows the logins that the command shows, and the last lines of a log without its secrets", async () => {
      const logins = await ann.get("/tenants/inspected/credentials");
      expect(logins.registry.password).toMatch(/.{16}/);
      expect(logins).toEqual(JSON.parse(await command("credentials", "inspected", "--json")));
      const { lines, ...rest } = await ann.get("/tenants/inspected/logs?service=job&limit=2&since=1d");
      expect(lines.map(({ text }: { text: string }) => text)).toEqual(["line 19", "[redacted] LEAKE"]);
      expect(rest).toEqual({ truncated: true, services: ["web", "job", "registry", "caddy"], warnings: [] });
      expect((await ann.send("GET", "/tenants/inspected/logs?service=nope")).body.detail).toMatch(/It has: web, job/);
    });

    it("previews an edit with the engine, and applies it", async () => {
      const patch = { app: { files: filesOf("2", FRESH) } };
      const { body, text } = await ann.send("POST", "/tenants/inspected/preview", { patch });
      expect(body).toMatchObject({ status: "update", changes: [{ path: "app.files[./app.env]" }], resources: [] });
      expect(body.phases.map(({ phase }: { phase: string }) => phase)).toContain("services");
      expect([LEAKED, FRESH].filter((secret) => text.includes(secret))).toEqual([]);
      expect((await ann.send("POST", "/tenants/inspected/rollback")).body.detail).toMatch(/only one release/);
      expect((await ann.send("PATCH", "/tenants/inspected", patch, { "if-match": body.etag })).status).toBe(202);
      expect([(await ann.settled("inspected", 600)).error, await versionAt("inspected")]).toEqual([null, "2"]);
    });

    it("returns to the release before, without the secret that was replaced", async () => {
      const gone = await ann.send("POST", "/tenants/inspected/rollback", { to: 9 });
      expect([gone.status, gone.body.problems]).toMatchObject([422, [{ path: "to" }]]);
      expect((await ann.send("POST", "/tenants/inspected/rollback")).status).toBe(202);
      expect([(await ann.settled("inspected", 600)).error, await versionAt("inspected")]).toEqual([null, "1"]);
      expect((await ann.get("/tenants/inspected/logs?service=job&limit=1")).lines).toMatchObject([
        { text: "[redacted] FRESH" },
      ]);
      expect((await ann.get("/tenants/inspected/releases")).releases).toMatchObject(
        ["current", "kept", "kept"].map((state, index) => ({ number: 3 - index, state, actor: "ann" })),
      );
    });

    it("has the token as the actor in a log that passes the command's check when downloaded", async () => {
      const { records } = await ann.get("/tenants/inspected/audit?limit=1000");
      const others = records.filter(({ actor }: { actor: string }) => actor !== "ann");
      expect(others).toMatchObject([{ operation: "credentials", actor: expect.stringContaining("@") }]);
      expect(records).toContainEqual(expect.objectContaining({ operation: "credentials", actor: "ann" }));
      const path = join(scratch(), "inspected.jsonl");
      writeFileSync(path, (await ann.send("GET", "/tenants/inspected/audit.jsonl?checkpoint=true")).text);
      expect(await command("audit", "verify", "--log", path)).toContain(`is intact: ${records.length} records`);
    });
  });
});
