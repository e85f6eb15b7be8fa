import { expect, it } from "vitest";
import { describeLab, lab } from "../support/lab";
import { plainPulumi } from "../support/pulumi";
import {
  NOTHING,
  cloudApi,
  destroy,
  healthy,
  hiveforgeJson,
  inClouds,
  onGuest,
  phasesRun,
  up,
} from "../support/tenants";

const SLUG = "solid";
const tenant = (server: object, rest: object = {}) => ({
  name: "Solid",
  servers: [{ role: "vpn", ...server }],
  ...rest,
});
const gateway = tenant({ region: "eu-west", label: "gateway" });
const instance = async () => {
  const { instances } = await inClouds(SLUG);
  expect(instances).toHaveLength(1);
  return instances[0];
};

describeLab("edits that touch a server's disk", () => {
  let id: number;

  it("changes a plan in place", async () => {
    const { servers } = await healthy(tenant({}, { protect: true }));
    id = (await instance()).id;
    await onGuest(servers[0]!.address!, "echo kept >/srv/data");
    expect(phasesRun(await healthy(tenant({ plan: "g6-standard-4" }, { protect: true })))).toEqual(["vpn healthcheck"]);
    expect(await instance()).toMatchObject({ id, type: "g6-standard-4" });
    expect(await onGuest(servers[0]!.address!, "cat /srv/data")).toBe("kept");
  });

  it("neither destroys nor replaces a protected server, whoever asks", async () => {
    const refused = [
      await destroy(SLUG),
      await up(tenant({ region: "eu-west" }, { protect: true }), ["--allow-replace", "vpn"]),
    ];
    expect(refused.map(({ code, stdout }) => [code, stdout.includes("protect: false")])).toEqual([
      [2, true],
      [2, true],
    ]);
    expect((await plainPulumi(SLUG).attempt(["destroy", "--yes", "--skip-preview"])).code).not.toBe(0);
    expect((await instance()).id).toBe(id);
    expect((await inClouds(SLUG)).records).toHaveLength(2);
    expect((await hiveforgeJson(["status", SLUG])).result.status).toBe("ACTIVE");
  });

  it("replaces a server only when --allow-replace names it", async () => {
    await healthy(tenant({ plan: "g6-standard-4" }));
    for (const edit of [
      { region: "eu-west" },
      { image: "linode/debian12" },
      { label: "gateway" },
      { cloud: "hetzner" },
    ]) {
      const { code, stdout } = await up(tenant(edit));
      expect([code, stdout]).toEqual([2, expect.stringContaining("--allow-replace vpn")]);
    }
    expect((await instance()).id).toBe(id);

    const { servers } = await healthy(tenant({ region: "eu-west" }), ["--allow-replace", "vpn"]);
    expect(await instance()).toMatchObject({ region: "eu-west", id: Number(servers[0]!.providerId) });
    expect(servers[0]!.providerId).not.toBe(`${id}`);
    expect((await inClouds(SLUG)).records.map(({ content }) => content)).toContain(servers[0]!.address);
  });

  it("hands no leave to replace on to plain Pulumi", async () => {
    const stack = plainPulumi(SLUG);
    await stack.pulumi("config", "refresh", "--force");
    stack.edit({ servers: [{ role: "vpn", region: "us-west" }] });
    const { code, stdout } = await stack.attempt(["preview"]);
    expect([code === 0, stdout]).toEqual([false, expect.stringContaining("would replace the server")]);
  });

  it("keeps the new server, and names the rest of the old, when a delete fails after a swap", async () => {
    const fault = await lab().addFault({
      service: "linode",
      method: "DELETE",
      path: "/firewalls/",
      effect: "fail",
      status: 400,
    });
    const [firewall] = (await inClouds(SLUG)).firewalls;
    const { code, result } = await up(tenant({ region: "eu-west", label: "gateway" }), ["--allow-replace", "vpn"]);
    await lab().clearFault(fault);
    expect({ code, ...result }).toMatchObject({
      code: 3,
      status: "FAILED",
      leftovers: [{ kind: "firewall", id: `${firewall.id}` }],
    });
    expect((await instance()).id).toBe(Number(result.servers[0]!.providerId));
    expect(phasesRun(await healthy(gateway))).toEqual([]);
    expect((await inClouds(SLUG)).firewalls).toHaveLength(1);
  });

  it("notices an instance that was deleted in the console, and rebuilds it on request", async () => {
    await cloudApi("linode", `/linode/instances/${(await instance()).id}`, "DELETE");
    const noticed = await up(gateway);
    expect([noticed.code, noticed.stdout]).toEqual([2, expect.stringContaining("no longer lists the instance")]);
    expect((await inClouds(SLUG)).instances).toEqual([]);

    const { servers } = await healthy(gateway, ["--allow-replace", "gateway"]);
    expect(await onGuest(servers[0]!.address!, "wg show interfaces")).toBe("wg0");
  });

  it("destroys a tenant whose instance is already gone, and spares a clone that has its tags", async () => {
    const { id, tags, region, type, image } = await instance();
    const copy = { label: "safety-copy", tags, region, type, image, root_pass: "a-Long-r00t-password-4-the-copy" };
    const clone = await cloudApi("linode", "/linode/instances", "POST", copy);
    await cloudApi("linode", `/linode/instances/${id}`, "DELETE");
    expect((await destroy(SLUG)).result).toMatchObject({
      status: "DESTROYED",
      leftovers: [],
      warnings: [expect.stringContaining("safety-copy")],
    });
    expect(await inClouds(SLUG)).toEqual(NOTHING);
    await cloudApi("linode", `/linode/instances/${clone.id}`, "DELETE");
  });
});
