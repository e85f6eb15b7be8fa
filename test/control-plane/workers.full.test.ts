import { expect, it } from "vitest";
import { describeLab, lab, waitFor } from "../support/lab";
import { describePostgres } from "../support/postgres";
import { processesWith } from "../support/processes";
import { NOTHING, fromPeer, inClouds, scratch } from "../support/tenants";
import { SHARED_KEYS, TOKEN, launch, specOf } from "./support";

describeLab("two workers that share no folder", () => {
  describePostgres("but PostgreSQL", (newDatabase) => {
    it("finish a tenant though one is killed in mid-phase", async () => {
      const { url } = await newDatabase();
      const machine = () => ({
        ...{ ...lab().env, ...SHARED_KEYS, HIVEFORGE_HOME: scratch(), DATABASE_URL: url },
        ...{ PULUMI_BACKEND_URL: undefined, PULUMI_CONFIG_PASSPHRASE_FILE: undefined },
      });
      const inLab = (argv: string[]) => lab().command(argv);
      const worker = async (env = machine()) => ({ ...(await launch(["worker"], env, inLab)), env });
      const [{ api }, ...workers] = await Promise.all([
        launch(["serve", "--port", "0", "--jobs", "0"], { ...machine(), HIVEFORGE_API_TOKEN: TOKEN }),
        worker(),
        worker(),
      ]);
      const serverSecret = "a secret of the customer's";
      const spec = specOf("Baton", { servers: [{ role: "app" }], serverSecret, wallClockCapSeconds: 900 });
      expect((await api.send("POST", "/tenants", spec)).status).toBe(202);

      const phase = ({ servers }: Awaited<ReturnType<typeof api.status>>) =>
        servers[0]?.phases.find(({ status }) => status === "running")?.name;
      const before = await api.until("baton", (status) => !status.job || phase(status) === "packages", 600);
      expect(before.status, JSON.stringify(before.error)).toBe("RUNNING");
      const victim = workers.find(({ output }) => output().includes(before.job!.worker!))!;
      const survivor = workers.find((each) => each !== victim)!;
      await victim.signal("SIGKILL");
      const home = `HIVEFORGE_HOME=${victim.env.HIVEFORGE_HOME}`;
      await waitFor("its job and engine to die", 60, () => processesWith(home).length === 0);

      expect(await api.settled("baton", 600)).toMatchObject({ status: "ACTIVE", error: null });
      expect(survivor.output()).toContain("baton: up ended, ACTIVE");
      expect((await inClouds("baton")).instances).toHaveLength(1);
      expect((await fromPeer("--fail", "https://baton.ctfhive.test/")).code).toBe(0);
      expect(await api.runs("baton")).toBe(2);
      expect((await api.get("/tenants/baton/audit")).verdict).toMatchObject({ ok: true, verdict: "intact" });
      expect(JSON.stringify([await api.events("baton"), await api.status("baton")])).not.toContain(serverSecret);

      await api.send("DELETE", "/tenants/baton");
      expect((await api.until("baton", ({ job, error }) => !job || error, 600)).status).toBe("DESTROYED");
      expect(await inClouds("baton")).toEqual(NOTHING);
      expect(await survivor.signal("SIGTERM")).toBe(0);
    });
  });
});
