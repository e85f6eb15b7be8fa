import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { domainNeedsOf } from "../../clouds/dns/domain-checks";
import { CLOUD_RESOURCES } from "../../components/clouds";
import { providerOf } from "../../components/dynamic/handlers";
import { PLAIN_PULUMI_HANDLERS } from "../../components/dynamic/plain-pulumi";
import { dynamicType } from "../../components/resource-names";
import { InputError } from "../../core/errors";
import { privateFolder } from "../../core/home";
import { inManagedRun } from "../../core/managed-run";
import { windowFolder } from "../../enrollment/paths";
import * as tenants from "../../enrollment/tenants";
import { serveControls } from "../../enrollment/window/socket";
import type { WindowControls, WindowStatus } from "../../enrollment/window/types";
import { parseSpec } from "../../spec/parse";
import { placementOf } from "../../spec/placement";
import { TenantState } from "../../tenants/stack/state";
import { addedBy } from "../../tenants/up/undo";
import { workspace } from "../cli/support";
import { startSshServer } from "../lab/plugins/ssh-server";
import { HOST_KEY, REFUSED } from "./gateway/support";
import { SHUT, machine } from "./tenant-support";

const ADDING = { what: "adding the server vpn", mints: true };

describe("up, on a machine with no engine and no cloud token", () => {
  const required = { enrollment: "required" };

  it("is refused while no window is open, and a dry run only says so", async () => {
    const { up, home } = await machine();
    expect(await up(required)).toMatchObject({ code: 2, err: expect.stringContaining(SHUT) });
    expect(await up(required, "--lab")).toMatchObject({ code: 2, err: expect.stringContaining(SHUT) });
    expect(["audit", "lab"].filter((made) => existsSync(join(home, made)))).toEqual([]);
    const { code, out, err } = await up({ ...required, servers: [{ role: "vpn" }, { node: "box" }] }, "--dry-run");
    expect([code, out + err]).toEqual([0, expect.stringContaining(SHUT)]);
  });

  it.for<[Partial<WindowStatus>, string]>([
    [{ advertised: false }, "--advertise"],
    [{ address: "127.0.0.1:7443" }, "--advertise"],
    [{ tokenPresent: false }, "has been pulled"],
    [{ tunnel: false }, "--no-tunnel"],
  ])("is refused by a window with %j", async ([window, fix]) => {
    const { up, openWindow } = await machine();
    await openWindow(window);
    expect(await up(required)).toMatchObject({ code: 2, err: expect.stringContaining(fix) });
  });

  it("refuses a node that is unknown, pending, revoked or another tenant's", async () => {
    const { env, up, gateway, mint, arrive } = await machine();
    const refusal = async (node: string) => (await up({ servers: [{ node }] })).err;
    expect(await refusal("box")).toContain("hiveforge enroll token box");
    const confirmBox = await arrive((await mint("box")).token, { address: "192.0.2.9", "ssh-port": "2200" });
    expect(await refusal("box")).toContain("box is still pending");
    await confirmBox();
    const identity = { host: "192.0.2.9", nodePort: 2200, hostKey: HOST_KEY };
    expect(await tenants.identityOfNode(env, { label: "vpn", node: "box" })).toEqual(identity);
    await gateway.revoke("box");
    expect(await refusal("box")).toContain("box is revoked");
    await expect(tenants.identityOfNode(env, { label: "vpn", node: "box" }, identity)).rejects.toThrow(
      "box is revoked",
    );
    expect(await tenants.identityOfNode(workspace().env, { label: "vpn", node: "box" }, identity)).toEqual(identity);

    const { token } = await gateway.mint({ node: "theirs", admin: "alice", labels: { tenant: "other" } });
    await (
      await arrive(token)
    )();
    expect(await refusal("theirs")).toContain("created for the tenant other");
  });
});

describe("plain Pulumi with the window shut, given a run's id for the audit log", () => {
  const inputsOf = (enrollment: string, server: object = {}) => {
    const given = { name: "Acme", baseDomain: "ctfhive.test", authorizedKey: HOST_KEY, dns: "manual" };
    const spec = parseSpec({ ...given, enrollment, servers: [{ role: "vpn", ...server }] }, { env: {} });
    return {
      outline: placementOf(spec),
      tenantId: "0".repeat(16),
      spec: JSON.stringify(spec),
      allowReplace: [],
      domain: domainNeedsOf(spec),
    };
  };
  const charter = PLAIN_PULUMI_HANDLERS.Charter;
  const enter = (env: Record<string, string | undefined>) => {
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
  };

  it("adds, replaces and adopts nothing, and does not turn enrollment off", async () => {
    const { env, openWindow } = await machine();
    enter({ ...env, HIVEFORGE_RUN: "nightly-7" });
    const first = inputsOf("required");
    await expect(charter.derive(first)).rejects.toThrow(SHUT);
    const close = await openWindow();
    const stored = { ...first, ...(await charter.derive(first)) };
    close();

    const owned = { ssh: { host: "127.0.0.1", password: "the owner's password" } };
    for (const edit of [inputsOf("off"), inputsOf("required", { region: "eu-west" }), inputsOf("required", owned)]) {
      await expect(charter.derive(edit, stored)).rejects.toThrow(SHUT);
    }
    expect(await charter.derive(inputsOf("required", { plan: "g6-standard-4" }), stored)).toMatchObject({
      revision: 2,
    });
  });

  it("is told from a run of the library's, which has been checked already", async () => {
    const env = { ...workspace().env, HIVEFORGE_RUN: "nightly-7" };
    const inputs = { host: "127.0.0.1", ports: [], hostKey: HOST_KEY, enrolled: { label: "vpn", needsWindow: true } };
    enter(env);
    await expect(providerOf("Contact").create(inputs)).rejects.toThrow(SHUT);
    enter(inManagedRun(env, { id: "the library's" }));
    expect((await providerOf("Contact").create(inputs)).outs).toMatchObject({ pinnedKey: HOST_KEY });
  });
});

describe("a created server", () => {
  it("stays a member when a run that turned enrollment on and replaced it is rolled back", () => {
    const resource = (type: string, name: string) => ({ urn: `urn:pulumi:s::p::${type}::${name}`, type, custom: true });
    const stateOf = (...resources: ReturnType<typeof resource>[]) => new TenantState({ resources, pending: [] });
    const member = (name: string) => resource(dynamicType("Membership"), name);
    const server = resource(CLOUD_RESOURCES.linode.types.instance, "tenant-vpn");
    const added = [member("tenant-vpn-hetzner"), member("tenant-app-linode")];
    const after = stateOf(server, member("tenant-vpn-linode"), ...added);
    expect(addedBy(stateOf(server), after)).toEqual(added.map(({ urn }) => urn));
  });

  it("gets no token from a window that fails, which stops no other update", async () => {
    const { env } = workspace();
    onTestFinished(await serveControls(privateFolder(windowFolder(env)), {} as WindowControls));
    expect(await tenants.draftInvitation(env, ADDING, 22)).toMatchObject({
      code: "input",
      message: expect.stringContaining("does not understand"),
    });
  });

  async function invited() {
    const place = await machine();
    const closeWindow = await place.openWindow();
    const invitation = (await tenants.draftInvitation(place.env, ADDING, 22)) as tenants.Invitation;
    const invite = () => tenants.mintInvitation(place.env, invitation, "vpn", {});
    return { ...place, closeWindow, token: invitation.token, invite };
  }

  it("has a token that opens nothing until it is minted, and nothing once the server is gone", async () => {
    const { env, enroll, token, invite } = await invited();
    expect(await enroll({ token })).toEqual(REFUSED);
    await invite();
    await expect(invite()).rejects.toThrow(InputError);
    expect(await tenants.revokeServer(env, "vpn")).toBeUndefined();
    expect(await enroll({ token })).toEqual(REFUSED);
  });

  it("is revoked with the window shut, or else the operator is told how", async () => {
    const { env, token, invite, arrive, closeWindow, statusOf } = await invited();
    await invite();
    await (
      await arrive(token)
    )();
    closeWindow();
    expect(await tenants.revokeServer(workspace().env, "vpn")).toContain("hiveforge enroll revoke vpn");
    expect(await tenants.revokeServer(env, "vpn")).toBeUndefined();
    expect(await statusOf("vpn")).toBe("revoked");
  });

  it.for(["its token expires", "the window closes"])("is waited for only until %s", async (ending) => {
    const { env, gateway, closeWindow } = await invited();
    await gateway.mint({ node: "vpn", admin: "alice", seconds: ending === "its token expires" ? 0.2 : 600 });
    const waiting = tenants.reportedNode(env, "vpn");
    if (ending === "the window closes") closeWindow();
    expect(await waiting).toBeUndefined();
    const arrival = { node: "vpn", host: "127.0.0.1", ports: [], hostKey: undefined, heldId: vi.fn() };
    await expect(tenants.verifyEnrolledHost(env, arrival)).rejects.toThrow("has not enrolled");
  });

  it.for([
    ["itself", "own key", undefined],
    ["a machine with a key of its own", "other key", "Another machine"],
    ["a machine with no key", "no key", "Another machine"],
    ["a machine that reports the server's key", "own key", "Another machine"],
    ["itself, but the window closed", "own key", "did not confirm"],
  ] as const)("is vouched for or not, when the token was used by %s", async ([who, key, refusal]) => {
    const { env, token, invite, arrive, closeWindow, statusOf } = await invited();
    const sshd = await startSshServer();
    onTestFinished(sshd.close);
    const keys = { "own key": sshd.connection.hostKey.trim(), "other key": HOST_KEY, "no key": undefined };
    await invite();
    const reporting = tenants.reportedNode(env, "vpn");
    const confirmIt = await arrive(token, { "ssh-host-key": keys[key] });
    const id = who.includes("closed") ? closeWindow() : await confirmIt();
    const heldId = vi.fn(async () => (who === "itself" ? `${id}` : undefined));
    const { host, port } = sshd.connection;
    const arrival = { node: "vpn", host, ports: [port], hostKey: (await reporting)?.sshHostKey, heldId };

    const vouching = tenants.verifyEnrolledHost(env, arrival);
    await (refusal ? expect(vouching).rejects.toThrow(refusal) : expect(vouching).resolves.toMatchObject({ id }));
    expect(await statusOf("vpn")).toBe(refusal ? "revoked" : "confirmed");
    if (key !== "own key") expect(heldId).not.toHaveBeenCalled();
  });
});
