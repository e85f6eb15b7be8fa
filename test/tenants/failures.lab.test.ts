import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, it } from "vitest";
import type { TenantResult } from "../../tenants/types";
import { describeLab, hostEnv, lab, waitFor } from "../support/lab";
import {
  BASE,
  HIVEFORGE,
  NOTHING,
  destroy,
  fromPeer,
  healthy,
  hiveforge,
  hiveforgeJson,
  inClouds,
  onGuest,
  phasesRun,
  specFile,
  up,
} from "../support/tenants";
import { appOnly, expectRolledBack } from "./failures";

describeLab("a tenant that fails", () => {
  it("is refused before anything is created if a token, the zone, the region, the plan or the image is wrong", async () => {
    const servers = [{ region: "us-nowhere", plan: "g6-imaginary-1", image: "linode/debian99" }];
    const { code, result } = await hiveforgeJson<{ problems: { path: string }[] }>([
      "up",
      specFile({ name: "Wrong", servers }),
    ]);
    expect(code).toBe(2);
    expect(result.problems.map(({ path }) => path)).toEqual(
      ["region", "plan", "image"].map((key) => `servers[all-in-one].${key}`),
    );
    expect(await inClouds("wrong")).toEqual(NOTHING);
  });

  it("is stopped in mid-step at its cap, and rolled back", { tags: ["full"] }, async () => {
    await lab().addFault({ service: "images", path: "slowpoke", effect: "stall", seconds: 600 });
    const outcome = await up({
      name: "Slow",
      ...appOnly,
      app: { image: "slowpoke:1", port: 80 },
      wallClockCapSeconds: 60,
    });
    await expectRolledBack(outcome, "services");
    expect(outcome.result.error!.output).toContain("cap ran out");
  });

  it("stays FAILED with --no-rollback, and the next up finishes the job on the same server", async () => {
    const spec = { name: "Spared", ...appOnly };
    const fault = await lab().addFault({ service: "acme", effect: "throttle", seconds: 7200 });
    const failed = await hiveforge(["up", specFile(spec), "--no-rollback"]);
    await lab().clearFault(fault);
    expect(failed.code).toBe(1);
    expect(failed.stdout + failed.stderr).toMatch(/rateLimited[^]*retry/i);
    const status = (await hiveforgeJson(["status", "spared"])).result;
    expect(status).toMatchObject({ status: "FAILED", error: { phase: "tls" } });

    const finished = await healthy(spec);
    expect(phasesRun(finished)).toEqual(["app tls", "app healthcheck"]);
    expect(finished.servers[0]!.providerId).toBe(status.servers[0]!.providerId);
    expect((await fromPeer("-f", `https://spared.${BASE}/`)).code).toBe(0);
  });

  it("is RUNNING for one run at a time, and an interrupt stops the work on the server and keeps a tenant that was healthy", async () => {
    const { address } = (await hiveforgeJson(["status", "spared"])).result.servers[0];
    const pulls = () => onGuest(address, "pgrep -fc 'docker pul[l]' || true");
    await lab().addFault({ service: "images", path: "slowpoke", effect: "stall", seconds: 600 });
    const file = specFile({ name: "Spared", ...appOnly, app: { image: "slowpoke:2", port: 80 } });
    const child = spawn(HIVEFORGE[0]!, [HIVEFORGE[1]!, "up", file, "--lab", "--json"], {
      env: hostEnv(),
      stdio: ["ignore", "pipe", "ignore"],
    });
    let stdout = "";
    child.stdout.on("data", (text) => (stdout += text));
    await waitFor("the pull", 120, async () => (await pulls()) !== "0");

    expect((await hiveforgeJson(["status", "spared"])).result).toMatchObject({
      status: "RUNNING",
      owner: expect.stringContaining("pid"),
    });
    const second = await hiveforge(["destroy", "spared", "--yes"]);
    expect({ code: second.code, stderr: second.stderr }).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("in use by"),
    });

    child.kill("SIGINT");
    await once(child, "close");
    const result: TenantResult = JSON.parse(stdout);
    expect(result).toMatchObject({
      status: "FAILED",
      error: { message: "The run was interrupted.", phase: "services", step: "compose forge-app" },
      audit: { ok: true },
    });
    expect(await pulls()).toBe("0");
    expect((await fromPeer("-f", `https://spared.${BASE}/`)).code).toBe(0);

    // The edit is taken back, so only the mark that the failed phase left makes it run.
    expect(phasesRun(await healthy({ name: "Spared", ...appOnly }))).toEqual(["app services", "app healthcheck"]);
    await destroy("spared");
  });
});
