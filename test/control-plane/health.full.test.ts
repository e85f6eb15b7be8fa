import { expect, it } from "vitest";
import { waitFor } from "../../core/retry";
import type { FleetCheck } from "../../tenants/check/all";
import { describeLab, hostEnv } from "../support/lab";
import { processesWith } from "../support/processes";
import { destroy, healthy, hiveforgeJson, onGuest } from "../support/tenants";
import { receiver } from "./health-support";
import { TOKEN, launch } from "./support";

/** A lab that is kept has the history of the last run's tenant in its database. */
const SLUG = `watched${process.pid}`;

describeLab("hiveforge serve --lab", () => {
  it("tells once of a stopped app and once of its return, and not of a suspension by the command", async ({
    onTestFinished,
  }) => {
    onTestFinished(async () => void (await destroy(SLUG)));
    const { servers } = await healthy({ name: SLUG, servers: [{ role: "app" }], wallClockCapSeconds: 900 });
    const address = servers[0]!.address!;
    const hook = await receiver();
    const env = { ...hostEnv(), ...hook.env, HIVEFORGE_API_TOKEN: TOKEN, DATABASE_URL: undefined };
    const flags = ["--watch-seconds", "2", "--check-hours", "0", "--backup-hours", "0"];
    const { api, signal, output } = await launch(["serve", "--lab", "--port", "0", ...flags], env);
    const checkAll = async () => {
      const { code, result } = await hiveforgeJson<FleetCheck>(["check", "--all"]);
      expect(code).toBe(result.ok ? 0 : 1);
      return result.tenants.find(({ slug }) => slug === SLUG)!;
    };
    const up = await api.until(SLUG, ({ health }) => health?.state === "up");
    expect(up.managed).toBe(false);
    expect(processesWith(`HIVEFORGE_WEBHOOK_URL=${hook.env.HIVEFORGE_WEBHOOK_URL}`)).toHaveLength(1);

    const app = await onGuest(address, "docker stop $(docker ps -q)");
    expect((await hook.hears(`site.down ${SLUG}`)).text).toMatch(
      /^\[lab\] watched\d+ is down\. https:.* answers 50\d\.$/,
    );
    expect((await checkAll()).findings.map(({ kind }) => kind)).toEqual(expect.arrayContaining(["probe", "site"]));
    await onGuest(address, `docker start ${app.replaceAll("\n", " ")}`);
    await hook.hears(`site.up ${SLUG}`, 180);

    const { body } = await api.send("POST", `/tenants/${SLUG}/check`);
    const check = await waitFor("the check", 300, async () => {
      const operation = await api.get(`/tenants/${SLUG}/operations/${body.id}`);
      return operation.finishedAt ? operation : undefined;
    });
    expect(check).toMatchObject({ state: "done", result: { ok: true, findings: [] } });
    expect(check.result.servers[0].notes.join()).toMatch(/\/: \d+% used/);
    expect(await api.get(`/tenants/${SLUG}/health`)).toMatchObject({
      ...{ lastCheck: { ok: true }, certificateExpiresAt: expect.any(String) },
      history: [{ state: "up" }, { state: "down" }, { state: "up" }],
    });

    expect((await hiveforgeJson(["suspend", SLUG])).code).toBe(0);
    await api.until(SLUG, ({ status }) => status === "SUSPENDED");
    expect(await checkAll()).toMatchObject({ ok: true, findings: [], error: null });
    expect(hook.told().filter((each) => each.endsWith(SLUG))).toEqual([`site.down ${SLUG}`, `site.up ${SLUG}`]);
    expect(output()).not.toContain("the-secret-path");
    expect(await signal("SIGTERM")).toBe(0);
  });
});
