import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { CLOUDS } from "../../clouds";
import { CLOUD_RESOURCES } from "../../components/clouds";
import type { CloudName } from "../../spec/types";
import { OPERATORS, consoleOf, withScopes } from "../support/console";
import { type OneServer, TENANT_SCOPES, UP, startOneServer } from "./support";

const PLANS: Record<CloudName, { first: string; larger: string; tooSmall: string }> = {
  linode: { first: "g6-standard-2", larger: "g6-standard-4", tooSmall: "g6-nanode-1" },
  hetzner: { first: "cx33", larger: "cx43", tooSmall: "cx23" },
};

// Each test carries on from the one before.
describe.each(Object.keys(CLOUDS) as CloudName[])("what is set in %s's console, under plain Pulumi", (cloud) => {
  const { first, larger, tooSmall } = PLANS[cloud];
  const edited = (plan: string) => ({ server: { plan }, tenant: { tier: "pro" }, sshPorts: [2222] });
  const look = () => OPERATORS[cloud].look(consoleOf(cloud, stack.world.env));
  let stack: OneServer;
  let theirs: object;

  beforeAll(async () => {
    stack = await startOneServer(cloud);
    await stack.pulumi(UP, { server: { plan: first } });
    await OPERATORS[cloud].setEverything(consoleOf(cloud, stack.world.env));
    ({ theirs } = await look());
  });
  afterAll(() => stack?.close());

  it("stays through a new tier and new ports, with no refresh", async () => {
    await stack.pulumi(UP, edited(first));
    const now = await look();
    expect(now.theirs).toEqual(theirs);
    expect(new Set(now.tiers)).toEqual(new Set(["pro"]));
    expect(stack.machine().firewall).toContainEqual(expect.objectContaining({ ports: [[2222, 2222]] }));
  });

  it.runIf(cloud === "linode")(
    "stops a resize that would detach a volume, or that its token could not finish",
    async () => {
      const lacking = await stack.attempt(UP, edited(larger));
      expect([lacking.code === 0, lacking.stdout]).toEqual([
        false,
        expect.stringContaining("needs a token with volumes:read_only"),
      ]);
      stack.env.LINODE_TOKEN = withScopes(stack.world.env.LINODE_TOKEN, [...TENANT_SCOPES, "volumes:read_only"]);
      const stale = await stack.attempt(UP, edited(larger));
      expect([stale.code === 0, stale.stdout]).toEqual([false, expect.stringContaining("pulumi up --refresh")]);
      expect(await look()).toMatchObject({ theirs, plan: first });
    },
  );

  it("stays through a refresh and a resize, which leave nothing to change", async () => {
    await stack.pulumi([...UP, "--refresh"], edited(larger));
    const now = await look();
    expect([now.theirs, now.plan]).toEqual([theirs, larger]);
    const { ipv4, off } = stack.machine();
    expect(off).toBeUndefined();
    expect(JSON.parse(await stack.pulumi(["stack", "output", "--json"])).addresses.ipv4).toBe(ipv4);
    const { resources } = JSON.parse(await stack.pulumi(["stack", "export"])).deployment;
    const instance = resources.find(({ type }: { type: string }) => type === CLOUD_RESOURCES[cloud].types.instance);
    expect(instance.customTimeouts).toEqual({ linode: { update: 6 * 3600 }, hetzner: undefined }[cloud]);
    await stack.pulumi(["preview", "--expect-no-changes"], edited(larger));
  });

  it("is not stopped for a plan that is too small for its disk", async () => {
    const { code, stdout } = await stack.attempt(UP, edited(tooSmall));
    expect([code === 0, stdout]).toEqual([false, expect.stringMatching(new RegExp(`80 GB.* ${tooSmall} has`))]);
    const now = await look();
    expect([now.theirs, now.plan]).toEqual([theirs, larger]);
  });
});
