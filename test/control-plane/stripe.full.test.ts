import { expect, it } from "vitest";
import { describeLab, hostEnv } from "../support/lab";
import { NOTHING, fromPeer, hiveforgeJson, inClouds } from "../support/tenants";
import { SETTINGS, checkout, launch, stripeEvent } from "./support";

describeLab("hiveforge serve --lab", () => {
  it("makes one healthy tenant of an event sent three times at once, and backs it up to the default repository when it expires", async () => {
    const env = { ...hostEnv(), ...SETTINGS, DATABASE_URL: undefined };
    const { api, signal, output } = await launch(
      ["serve", "--lab", "--port", "0", "--grace-days", "0", "--backup-hours", "0"],
      env,
    );
    expect(output()).toContain("(lab)");
    const event = checkout("paid", "Paid");
    const answers = await Promise.all([1, 2, 3].map(() => api.deliver(event)));
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 200]);

    const { servers } = await api.until("paid", ({ servers, job }) => !job || servers[0]?.phases[1]?.startedAt, 600);
    expect(servers[0]?.phases[0]).toMatchObject({ name: "ready", status: "ok" });
    expect(await api.settled("paid", 600)).toMatchObject({ status: "ACTIVE", error: null });
    expect(await api.get("/tenants")).toMatchObject({
      tenants: [{ slug: "paid" }],
      monthlyCost: [{ amount: 24, currency: "USD" }],
    });
    expect((await inClouds("paid")).instances).toHaveLength(1);
    expect((await fromPeer("--fail", "https://paid.ctfhive.test/")).code).toBe(0);
    expect(await api.runs("paid")).toBe(1);

    await api.deliver(stripeEvent("customer.subscription.deleted", { id: "sub_paid" }));
    const ended = await api.until("paid", ({ status, error }) => error || status === "DESTROYED", 600);
    expect(ended).toMatchObject({ error: null, monthlyCost: null });
    expect(await inClouds("paid")).toEqual(NOTHING);
    expect((await hiveforgeJson(["backup", "paid", "--list"])).result).toHaveLength(1);
    expect((await api.get("/tenants/paid/audit")).verdict.ok).toBe(true);
    expect(await signal("SIGTERM")).toBe(0);
  });
});
