import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import type { AuditRecord } from "../../audit/log";
import type { TenantResult } from "../../tenants/types";
import { describeLab, lab, run, waitFor } from "../support/lab";
import { type TestDatabase, describePostgres } from "../support/postgres";
import { processesWith } from "../support/processes";
import {
  BASE,
  CHECKOUT,
  HIVEFORGE,
  NOTHING,
  fromPeer,
  inClouds,
  onGuest,
  phasesRun,
  scratch,
  specFile,
} from "../support/tenants";

const SPEC = { name: "Relay", baseDomain: BASE, servers: [{ role: "app" }] };

// Each test carries on with the tenant that the one before left.
describeLab("machines that share only PostgreSQL", () => {
  describePostgres("and one tenant", (newDatabase) => {
    let database: TestDatabase;
    const machine = () => ({
      HIVEFORGE_HOME: scratch(),
      HIVEFORGE_DATABASE_URL: database.url,
      HIVEFORGE_AUDIT_KEY: "the fleet's long audit key",
    });
    const elsewhere = async <Result = TenantResult>(...args: string[]) => {
      const { code, stdout, stderr } = await run([...HIVEFORGE, ...args, "--json"], { env: machine() });
      expect(code, stdout + stderr).toBe(0);
      return JSON.parse(stdout) as Result;
    };
    const records = async (): Promise<AuditRecord[]> =>
      (await database.query("SELECT line FROM hiveforge_lab.audit_records ORDER BY seq")).map(({ line }) =>
        JSON.parse(line),
      );

    /** Runs `up` under a host name of its own, and kills it once `moment` has come. */
    async function killedUp(host: string, spec: object, moment: () => Promise<boolean>) {
      const env = machine();
      const named = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', host];
      const [file = "", ...args] = lab().command([...named, ...HIVEFORGE, "up", specFile(spec)]);
      const child = spawn(file, args, { env: { ...lab().env, ...env }, stdio: ["ignore", "inherit", "inherit"] });
      onTestFinished(() => void child.kill("SIGKILL"));
      await waitFor("the moment to kill", 600, async () => child.exitCode !== null || (await moment()));
      expect(await elsewhere("status", "relay")).toMatchObject({
        status: "RUNNING",
        owner: expect.stringContaining(host),
      });
      child.kill("SIGKILL");
      await waitFor("its engine to die", 60, () => processesWith(`HIVEFORGE_HOME=${env.HIVEFORGE_HOME}`).length === 0);
      await lab().clearFault();
    }
    const instances = async () => (await inClouds("relay")).instances;
    const pause = () => new Promise((resolve) => setTimeout(resolve, 1000));

    it("finish it with one instance, though one is killed in mid-create and the next in mid-phase", async () => {
      database = await newDatabase();
      await lab().addFault({ service: "linode", method: "GET", path: "/linode/instances/\\d+$", effect: "stall" });
      await killedUp("first", SPEC, () => pause().then(async () => (await instances()).length > 0));
      const [stray] = await instances();

      await lab().addFault({ service: "images", path: "slowpoke", effect: "stall", seconds: 900 });
      const pulls = async () => onGuest((await instances())[0].ipv4[0], "pgrep -fc 'docker pul[l]' || true");
      await killedUp("second", { ...SPEC, app: { image: "slowpoke:1", port: 80 } }, async () => {
        await pause();
        const written = await records();
        return written.some(({ kind, phase }) => kind === "intent" && phase === "services") && (await pulls()) !== "0";
      });
      const [kept] = await instances();
      expect(kept.id).not.toBe(stray.id);
      expect(await pulls()).not.toBe("0");

      const finished = await elsewhere("up", specFile(SPEC));
      expect(finished).toMatchObject({ status: "ACTIVE", audit: { verdict: "intact" } });
      expect(phasesRun(finished)).toEqual(["app services", "app tls", "app healthcheck"]);
      expect(await instances()).toMatchObject([{ id: kept.id }]);
      expect((await fromPeer("-f", `https://relay.${BASE}/`)).code).toBe(0);
      const starts = (await records()).filter(({ kind, event }) => kind === "run" && event === "started");
      expect(starts.map(({ took_over }) => took_over)).toEqual([undefined, starts[0]!.run, starts[1]!.run]);
    });

    it("give it an expiry with plain Pulumi, which reruns no phase and goes on the same chain", async () => {
      const before = (await records()).length;
      const folder = scratch();
      const runtime = { name: "nodejs", options: { typescript: false } };
      const project = { name: "hiveforge", runtime, main: join(CHECKOUT, "dist", "index.js") };
      writeFileSync(join(folder, "Pulumi.yaml"), JSON.stringify(project));
      const config = { "hiveforge:tenant": { ...SPEC, expiresAt: "2040-06-30" } };
      writeFileSync(join(folder, "Pulumi.relay.yaml"), JSON.stringify({ config }));
      const script = 'eval "$("$@" env)" && pulumi up --yes --skip-preview --non-interactive --stack relay';
      const env = { ...machine(), PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER: "true" };
      const { code, stdout, stderr } = await run(["sh", "-c", script, "-", ...HIVEFORGE], { env, cwd: folder });
      expect(code, stdout + stderr).toBe(0);

      expect((await records()).slice(before)).toMatchObject([{ event: "started" }, { event: "finished" }]);
      expect(await elsewhere("status", "relay")).toMatchObject({
        status: "ACTIVE",
        expiresAt: "2040-06-30T00:00:00.000Z",
        audit: { verdict: "intact" },
      });
    });

    it("destroy it", async () => {
      expect(await elsewhere("destroy", "relay", "--yes")).toMatchObject({ status: "DESTROYED", audit: { ok: true } });
      expect(await inClouds("relay")).toEqual(NOTHING);
    });
  });
});
