import { afterEach, beforeEach, describe, expect, it } from "vitest";
import { CLOUDS, clientOf, withAdvice } from "../../clouds";
import { type RunningServer, cloudProblems } from "../../clouds/checks";
import { messageOf } from "../../core/errors";
import { keyPairFromSeed } from "../../core/key-pair";
import type { CloudName, CloudServerSpec } from "../../spec/types";
import { TENANT_SCOPES, specOn } from "../components/support";
import { consoleOf, withScopes } from "../support/console";
import { type MemoryClouds, startMemoryClouds } from "../support/memory-world";

let world: MemoryClouds;
beforeEach(async () => void (world = await startMemoryClouds()));
afterEach(() => world.close());

async function problems(cloud: CloudName, server: object, running: RunningServer[] = [], scopes: string[] = []) {
  const env = { ...world.env, LINODE_TOKEN: withScopes(world.env.LINODE_TOKEN, [...TENANT_SCOPES, ...scopes]) };
  const found = await cloudProblems(specOn(cloud, server), running, env);
  return found.map(({ path, message }) => `${path.replace("servers[all-in-one]", "")}: ${message}`);
}

/** A builder is the shortest way to a server. */
async function order(cloud: CloudName, server: object = {}): Promise<RunningServer & { id: string }> {
  const placed = specOn(cloud, server).servers[0] as CloudServerSpec;
  const { publicKey } = keyPairFromSeed(Buffer.alloc(32));
  const request = { ...placed, id: "00000000000000ba", label: "hf-builder", publicKey, userData: "#cloud-config\n" };
  const { id } = await CLOUDS[cloud].images.createBuilder(clientOf(CLOUDS[cloud], world.env)!, request);
  return { ...placed, id };
}

describe("the checks of Linode", () => {
  const setAccount = (setting: string) =>
    consoleOf("linode", world.env)("PUT", "/account/settings", { interfaces_for_new_linodes: setting });

  it.each([
    "legacy_config_only",
    "legacy_config_default_but_linode_allowed",
    "linode_default_but_legacy_config_allowed",
  ])("pass, and a server boots behind its firewall, in an account that is %s", async (setting) => {
    await setAccount(setting);
    expect([...(await problems("linode", {})), ...(await problems("linode", {}, [], ["account:read_only"]))]).toEqual(
      [],
    );
    expect(world.machines.get(`linode-${(await order("linode")).id}`).firewall).toHaveLength(1);
  });

  it("refuse a new server, and none that runs, in an account that allows only Linode Interfaces", async () => {
    const running = await order("linode");
    await setAccount("linode_only");
    expect(await problems("linode", {}, [], ["account:read_only"])).toEqual([
      expect.stringMatching(/^.cloud: .*Interfaces for new Linodes/),
    ]);
    expect(await problems("linode", {}, [running], ["account:read_only"])).toEqual([]);
  });

  it("leave that to the order itself if the token cannot read the account, which then bills nothing", async () => {
    await setAccount("linode_only");
    expect(await problems("linode", {})).toEqual([]);
    expect(withAdvice(await order("linode").then(String, messageOf))).toContain("Interfaces for new Linodes");
    expect((await consoleOf("linode", world.env)("GET", "/linode/instances")).data).toEqual([]);
  });

  it("hold a new plan against the disks as they are now", async () => {
    const running = await order("linode");
    expect(await problems("linode", { plan: "g6-standard-1" }, [running])).toEqual([
      expect.stringContaining(".plan: The server's disks take 80 GB, and g6-standard-1 has 50."),
    ]);
    const call = consoleOf("linode", world.env);
    await call("POST", `/linode/instances/${running.id}/shutdown`);
    await call("POST", `/linode/instances/${running.id}/disks/${running.id}1/resize`, { size: 40_000 });
    expect(await problems("linode", { plan: "g6-standard-1" }, [running])).toEqual([]);
  });

  it("let a server with Linode Interfaces be resized only in the console", async () => {
    const [running, call] = [await order("linode"), consoleOf("linode", world.env)];
    await call("POST", `/linode/instances/${running.id}/upgrade-interfaces`, { dry_run: false });
    expect(await problems("linode", { plan: "g6-standard-4" }, [running])).toEqual([
      expect.stringContaining("Resize it in Linode's console"),
    ]);
    await call("POST", `/linode/instances/${running.id}/resize`, { type: "g6-standard-4" });
    expect(await problems("linode", { plan: "g6-standard-4" }, [running])).toEqual([]);
  });
});

describe("the checks of Hetzner", () => {
  const IN_FSN1 = "In fsn1 you can have cx23, cx33, cx43, cpx22, cpx32, ccx13, cax11.";

  it.each([
    [{ plan: "cx53" }, `.plan: Hetzner is out of "cx53" in fsn1. ${IN_FSN1} cx53 can be had in nbg1, hel1.`],
    [{ plan: "cx22" }, `.plan: Hetzner has retired "cx22" in fsn1. ${IN_FSN1}`],
    [{ plan: "cpx11" }, `.plan: Hetzner does not offer "cpx11" in fsn1. ${IN_FSN1} cpx11 can be had in ash, hil.`],
    [
      { image: "debian-11" },
      '.image: Hetzner has retired the image "debian-11". Use debian-12, debian-13 or one of `hiveforge bake --list`.',
    ],
  ])("refuse %o, as the order would, and name what can be had", async (server, problem) => {
    expect(await problems("hetzner", server)).toEqual([problem]);
    await expect(order("hetzner", server)).rejects.toThrow("Hetzner failed POST /servers");
  });

  it("pass a type where it is in stock, and an image's name on either architecture", async () => {
    expect([
      ...(await problems("hetzner", { plan: "cx53", region: "nbg1" })),
      ...(await problems("hetzner", { plan: "cax11" })),
    ]).toEqual([]);
  });

  it.each([
    ["cx23", "The server's disk has 80 GB and cannot shrink, and cx23 has 40."],
    ["cax11", "The server is x86, and cax11 is arm."],
    ["cx53", 'Hetzner is out of "cx53" in fsn1.'],
  ])("refuse a resize to %s", async (plan, cause) => {
    expect(await problems("hetzner", { plan }, [await order("hetzner", { plan: "cx33" })])).toEqual([
      `.plan: ${cause} In fsn1 you can have cx33, cx43, cpx22, cpx32, ccx13.`,
    ]);
  });

  it("refuse to replace or drop a server that is protected in the console", async () => {
    const running = await order("hetzner");
    expect(await problems("hetzner", { region: "nbg1" }, [running])).toEqual([]);
    const protection = { delete: true, rebuild: true };
    await consoleOf("hetzner", world.env)("POST", `/servers/${running.id}/actions/change_protection`, protection);
    const refusal = [
      expect.stringContaining(`protects this server (id ${running.id}) from deletion, so it stays and is still billed`),
    ];
    expect(await problems("hetzner", { region: "nbg1" }, [running])).toEqual(refusal);
    expect(await problems("linode", {}, [running])).toEqual(refusal);
    expect(await problems("hetzner", { plan: "cx33" }, [running])).toEqual([]);
  });
});
