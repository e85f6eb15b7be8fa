import { expect, it } from "vitest";
import { describeLab, lab } from "../support/lab";
import { NOTHING, destroy, hiveforge, inClouds, up } from "../support/tenants";
import { appOnly, expectRolledBack } from "./failures";

describeLab("a tenant that fails", () => {
  it("is rolled back when a phase fails", async () => {
    const outcome = await up({
      name: "No Image",
      ...appOnly,
      app: { image: "busybox:no-such-tag", port: 80 },
      wallClockCapSeconds: 120,
    });
    await expectRolledBack(outcome, "services");
    expect(outcome.result.error!.output).toContain("Could not pull");
  });

  it("is rolled back when the app never answers, and shows the app's log", async () => {
    const web = {
      image: "busybox",
      command: ["sh", "-c", "echo stuck on the database; exec sleep 9999"],
      ports: ["8000:8000"],
    };
    const outcome = await up({
      name: "Silent",
      ...appOnly,
      app: { compose: { services: { web } } },
      wallClockCapSeconds: 60,
    });
    await expectRolledBack(outcome, "healthcheck");
    expect(outcome.result.error).toMatchObject({
      step: "app_https",
      output: expect.stringContaining("stuck on the database"),
    });
  });

  it("leaves no instance behind when the reply to its create is lost", async () => {
    await lab().addFault({
      service: "linode",
      method: "POST",
      path: "/linode/instances$",
      body: "hf-lost-",
      effect: "lose-reply",
      times: 1,
    });
    const { code, result } = await up({ name: "Lost", servers: [{ role: "vpn" }] });
    expect({ code, status: result.status }).toEqual({ code: 1, status: "ROLLED_BACK" });
    expect(await inClouds("lost")).toEqual(NOTHING);
  });

  it("shows why a first boot failed, and exits 3 when the rollback cannot delete the server", async () => {
    const fault = await lab().addFault({
      service: "linode",
      method: "DELETE",
      path: "/linode/instances/",
      effect: "fail",
      status: 400,
    });
    const overlay = { runcmd: ["echo the licence server is down >&2; exit 9"] };
    const { code, result } = await up({ name: "Stuck", servers: [{ role: "vpn", cloudInit: { overlay } }] });
    await lab().clearFault(fault);
    expect({ code, ...result }).toMatchObject({
      code: 3,
      status: "ROLLED_BACK",
      error: { phase: "ready", output: expect.stringContaining("the licence server is down") },
    });
    const [instance] = (await inClouds("stuck")).instances;
    expect(result.leftovers).toContainEqual({
      cloud: "linode",
      kind: "instance",
      id: `${instance.id}`,
      label: instance.label,
    });
    expect((await hiveforge(["ssh", "stuck", "--", "cloud-init status"])).stdout).toContain("error");
    expect((await destroy("stuck")).code).toBe(0);
    expect(await inClouds("stuck")).toEqual(NOTHING);
  });
});
