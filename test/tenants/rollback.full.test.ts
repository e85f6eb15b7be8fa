import { expect, it } from "vitest";
import { interruptAt } from "../support/interrupt";
import { describeLab } from "../support/lab";
import { plainPulumi } from "../support/pulumi";
import { BASE, NOTHING, destroy, fromPeer, healthy, hiveforge, inClouds, onGuest, up } from "../support/tenants";
import { appOnly } from "./failures";

describeLab("a rollback, and a server that an earlier run created", () => {
  const broken = { ...appOnly, app: { image: "busybox:no-such-tag", port: 80 }, wallClockCapSeconds: 120 };

  it("keeps one that serves, after an interrupted plain `pulumi up`, and says that it is billed", async () => {
    const stack = plainPulumi("staging");
    await stack.pulumi("stack", "init");
    stack.edit({ name: "Cut Short", ...appOnly, wallClockCapSeconds: 900 });
    await interruptAt(["pulumi", "up", "--yes", "--skip-preview", "--stack", "staging"], {
      ...{ slug: "cut-short", signal: "SIGINT", cwd: stack.folder },
      at: ({ kind, phase }) => kind === "intent" && phase === "tls",
    });
    const [{ id, ipv4 }] = (await inClouds("cut-short")).instances;
    await onGuest(ipv4[0], "echo scores >/srv/data");

    const { code, result } = await up({ name: "Cut Short", ...broken });
    expect({ code, ...result }).toMatchObject({
      code: 1,
      status: "FAILED",
      error: { phase: "services" },
      leftovers: [],
    });
    expect(result.warnings).toContainEqual(expect.stringContaining(`Still billed: the linode instance ${id}`));
    expect((await hiveforge(["ssh", "cut-short", "--", "cat /srv/data"])).stdout).toBe("scores\n");

    expect((await healthy({ name: "Cut Short", ...appOnly })).servers).toMatchObject([{ providerId: `${id}` }]);
    expect((await fromPeer("-f", `https://cut-short.${BASE}/`)).code).toBe(0);
    await destroy("cut-short");
  });

  it("deletes one on which services never began", async () => {
    const spec = { name: "Unborn", servers: [{ role: "vpn", cloudInit: { overlay: { runcmd: ["exit 9"] } } }] };
    expect((await up(spec, ["--no-rollback"])).result.status).toBe("FAILED");
    expect((await inClouds("unborn")).instances).toHaveLength(1);
    expect((await up(spec)).result).toMatchObject({ status: "ROLLED_BACK", leftovers: [] });
    expect(await inClouds("unborn")).toEqual(NOTHING);
  });
});
