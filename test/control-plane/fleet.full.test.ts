import { expect, it, onTestFinished } from "vitest";
import type { Rollout } from "../../control-plane/rollouts/views";
import { describeLab, hostEnv, waitFor } from "../support/lab";
import { IMAGE, versionAt } from "../support/releases";
import { BASE, NOTHING, inClouds, onGuest } from "../support/tenants";
import { FLAWLESS, startTraffic, trafficApp } from "../support/traffic";
import { TOKEN, launch, specOf } from "./support";

const SLUGS = ["wave-a", "wave-b", "wave-c"];
const patchOf = (variables: Parameters<typeof trafficApp>[0], image = "ghcr.io/ctfd/ctfd:3.8.7") => ({
  app: { compose: { services: { web: { ...trafficApp(variables), image } } } },
});

describeLab("a fleet of three under `serve --lab`", () => {
  it(
    "all get a good image with no failed request, and a bad one stops at the canary",
    { timeout: 3_000_000 },
    async () => {
      const env = { ...hostEnv(), HIVEFORGE_API_TOKEN: TOKEN };
      const { api, output, signal } = await launch(
        ["serve", "--lab", "--port", "0", "--backup-hours", "0", "--check-hours", "0"],
        env,
      );
      expect(api.url, output()).not.toBe("");
      onTestFinished(async () => {
        for (const slug of SLUGS) await api.send("DELETE", `/tenants/${slug}?backup=false`);
        for (const slug of SLUGS) await api.settled(slug, 600);
        await signal("SIGTERM");
        for (const slug of SLUGS) expect(await inClouds(slug)).toEqual(NOTHING);
      }, 900_000);
      const ended = async (path: string, body?: object) => {
        const { status, text, body: started } = await api.send("POST", path, body);
        expect(status, text).toBe(202);
        return waitFor("the rollout", 1200, async () => {
          const rollout: Rollout = await api.get(`/rollouts/${started.id}`);
          return rollout.state !== "running" && rollout;
        });
      };
      const rollOut = (patch: object) => ended("/rollouts", { select: { slugs: SLUGS }, patch, watchSeconds: 10 });
      const versions = () => Promise.all(SLUGS.map(versionAt));
      const runs = () => Promise.all(SLUGS.map((slug) => api.runs(slug)));

      const first = { servers: [{ role: "app" }], wallClockCapSeconds: 1200, ...patchOf({ APP_VERSION: "1" }, IMAGE) };
      for (const slug of SLUGS) expect((await api.send("POST", "/tenants", specOf(slug, first))).status).toBe(202);
      for (const slug of SLUGS) expect(await api.settled(slug, 1500)).toMatchObject({ status: "ACTIVE", error: null });

      const traffic = await Promise.all(SLUGS.map((slug) => startTraffic(`${slug}.${BASE}`)));
      const good = await rollOut(patchOf({ APP_VERSION: "2" }));
      expect(good, output()).toMatchObject({
        state: "done",
        tenants: [0, 1, 1].map((wave) => ({ wave, outcome: "ok", message: null })),
      });
      expect(await versions()).toEqual(["2", "2", "2"]);
      for (const each of traffic.slice(1))
        expect(await each.stop()).toMatchObject({ ...FLAWLESS, versions: ["1", "2"] });

      const bad = await rollOut(patchOf({ APP_VERSION: "3", APP_CRASH: "start" }));
      expect(bad).toMatchObject({ state: "stopped", counts: { failed: 1, pending: 2 } });
      expect(bad.error).toMatch(/^The canary wave-a failed/);
      expect([await versions(), await runs()]).toEqual([
        ["2", "2", "2"],
        [3, 2, 2],
      ]);

      expect(await ended(`/rollouts/${bad.id}/revert`)).toMatchObject({ state: "reverted", counts: { reverted: 1 } });
      expect(await api.status("wave-a")).toMatchObject({ status: "ACTIVE", error: null });
      expect(JSON.stringify((await api.get("/tenants/wave-a")).app)).not.toContain('"APP_CRASH":');
      expect(await traffic[0]!.stop()).toMatchObject({ ...FLAWLESS, versions: ["1", "2"] });

      // This one passes its run, and only the watch can tell.
      const slugs = SLUGS.slice(1);
      const { body } = await api.send("POST", "/rollouts", { select: { slugs }, patch: {}, watchSeconds: 600 });
      const until = (holds: (rollout: Rollout) => unknown) =>
        waitFor(`${holds}`, 300, async () => Boolean(holds(await api.get(`/rollouts/${body.id}`))));
      await until(({ counts }) => counts.watching);
      await onGuest((await api.status("wave-b")).servers[0]!.address!, "docker ps -q | xargs docker kill");
      await until(({ state, error }) => state === "stopped" && error!.includes(`https://wave-b.${BASE}`));
      expect(await api.runs("wave-c")).toBe(2);
    },
  );
});
