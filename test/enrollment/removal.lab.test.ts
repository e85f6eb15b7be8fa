import { copyFileSync, cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { capture } from "../../core/process";
import { waitFor } from "../../core/retry";
import { type GuardOptions, startGuard } from "../../enrollment/guard/guard";
import { loadOrganisation } from "../../enrollment/organisation/file";
import { findNode } from "../../enrollment/state";
import { fingerprintOf } from "../../enrollment/token/certificates";
import { signReport } from "../../enrollment/trust/renewals";
import { mintCloudToken, windowStatus } from "../../enrollment/window/client";
import { stateOf } from "../../enrollment/window/state";
import { installPackages } from "../../lab/system/packages";
import { type Serf, startSerf } from "../support/serf";
import { SoftToken, describeWithTokens } from "../support/softhsm";
import { AGENT, scratch } from "./gateway/support";
import { authorityAt, forgedGuard, rivalOf } from "./guard/forgery";
import { askGuard, confirmMember, memberIn, preboot, tlsOf } from "./guard/support";
import { nodeRecords } from "./node-records";
import { Workstation, removeWorkstations, succeeded } from "./window-support";

describeWithTokens("the removal of an admin", () => {
  let serf: Serf;
  /** Alice and Bob both work at the machine that keeps the nodes. */
  let [workstation, bobs]: Workstation[] = [];
  let kept: Awaited<ReturnType<typeof authorityAt>>;
  let [own, rack, web, away]: string[] = [];

  const guardOn = async ({ env }: Workstation, identity: string, follow?: GuardOptions["follow"]) => {
    const warnings: string[] = [];
    const guard = await startGuard({
      ...{ env: { ...env, ...serf.env }, identity, follow, listen: { host: "127.0.0.1", port: 0 }, followEveryMs: 50 },
      warn: (message) => void warnings.push(message),
    });
    onTestFinished(guard.stop);
    return { ...guard, warnings };
  };
  const pinnedBy = (dir: string) => readFileSync(join(dir, "ca.crt"), "utf8");
  const firstRecord = () => join(workstation.folder, "first.json");

  beforeAll(async () => {
    await installPackages(["busybox", "curl"], process.env, console.log);
    serf = await startSerf("workstation");
    workstation = await new Workstation().found(new SoftToken("alice"));
    bobs = await workstation.addAdmin("bob", { HIVEFORGE_HOME: workstation.env.HIVEFORGE_HOME! });
    kept = await authorityAt(bobs);
    copyFileSync(workstation.record, firstRecord());
  });
  afterAll(() => Promise.all([serf?.stop(), removeWorkstations()]));

  it("cancels their pending nodes and tokens, closes their window, and lists the members that they admitted", async () => {
    const { ended } = await bobs.openInForeground();
    const state = stateOf(workstation.env);
    [own, rack, web, away] = await Promise.all(["workstation", "rack", "web", "away"].map((it) => bobs.enrollNode(it)));
    for (const dir of [own, rack, web, away]) await confirmMember(state, { dir });
    const waiting = await bobs.enrollNode("waiting");
    const unused = await mintCloudToken(workstation.env, { node: "unused" });

    const removal = JSON.parse(succeeded(await workstation.admin("remove-admin", "bob", "--pin-stdin", "--json")));

    const members = ["away", "rack", "web", "workstation"];
    expect(removal.admittedByRemoved.map(({ name }: { name: string }) => name).sort()).toEqual(members);
    expect([removal.caReplaced, removal.onOldCa.sort()]).toEqual([true, members]);
    expect(removal.cancelled).toEqual(["waiting"]);
    await expect(confirmMember(state, { dir: waiting })).rejects.toThrow("no node has that peer");
    expect((await ended).stderr).toContain("its admin was removed");
    expect(readFileSync(join(state.folder, "audit.jsonl"), "utf8")).toMatch(RegExp(`token-withdrawn.*${unused.id}`));
    expect(succeeded(await workstation.enroll("list"))).toMatch(/web +confirmed .* admin removed, on an old CA/);
  });

  it("has guards and preboots move to a new CA by themselves, after which the old key issues nothing", async () => {
    const racks = new Workstation();
    succeeded(await racks.admin("join", firstRecord()));
    const forged = await forgedGuard(kept, "workstation");
    // Until a member has heard of the removal, it cannot tell.
    const unaware = scratch();
    cpSync(web, unaware, { recursive: true });
    expect(await preboot(unaware, [forged])).toBe("known anyone");
    forged.secrets.length = 0;

    const leader = await guardOn(workstation, own);
    const follower = await guardOn(racks, rack, { node: "workstation", ...leader.listening });
    await waitFor("the guards to move", 90, () => workstation.onOldCa().length === 2);
    const framing = await forgedGuard(kept, "rack", [findNode(stateOf(workstation.env).folder, "web")!.id]);
    expect(await preboot(web, [forged, framing, follower])).toBe("known web");
    expect([workstation.onOldCa(), pinnedBy(web)]).toEqual([["away"], loadOrganisation(workstation.env).caCertificate]);
    const rival = await forgedGuard(await rivalOf(kept), "workstation");
    expect(await preboot(web, [forged, rival])).toBe("no answer");

    // The follower starts again with the record from before the removal.
    await follower.stop();
    copyFileSync(firstRecord(), racks.record);
    const misled = await guardOn(racks, rack, { node: "workstation", ...forged.listening });
    await waitFor("it to turn the forgery down", 90, () =>
      misled.warnings.some((it) => /No news.*certificate/.test(it)),
    );
    expect([...forged.secrets, ...framing.secrets, ...rival.secrets]).toEqual([]);
    // A preboot that still starts from the first CA gets in.
    expect(await askGuard(join(away, "ca.crt"), leader, memberIn(away).secret)).toBe("known away");
  });

  it("moves no member that is offered two new CAs, and one that missed two changes catches up in a window", async () => {
    const [leader, rival] = [await guardOn(workstation, own), await forgedGuard(await rivalOf(kept), "rack")];
    expect([await preboot(away, [rival, leader]), await preboot(away, [leader, rival])]).toEqual([
      "refused",
      "refused",
    ]);
    expect([pinnedBy(away), rival.secrets]).toEqual([kept.certificate, []]);

    // Its secret does not take it off the list, and nor does its own word while it pins another CA.
    const { certificate } = findNode(stateOf(workstation.env).folder, "away")!;
    const authority = loadOrganisation(workstation.env).caCertificate;
    for (const report of [
      fingerprintOf(certificate),
      signReport(authority, certificate, tlsOf(memberIn(web)).key),
      signReport(kept.certificate, certificate, tlsOf(memberIn(away)).key),
    ]) {
      const answer = await askGuard(join(away, "ca.crt"), leader, memberIn(away).secret, "/v1/certificate", report);
      expect([answer.startsWith(certificate), workstation.onOldCa()]).toEqual([true, ["away"]]);
    }

    const { ended } = await workstation.openInForeground();
    succeeded(await workstation.publish("--new-ca"));
    expect((await ended).stderr).toContain("the organisation has a new CA");
    const { address } = await workstation.open();
    succeeded(await capture(["sh", AGENT, "refresh", "--dir", away, "--gateway", address]));
    await waitFor("the leader to move again", 90, () => !workstation.onOldCa().includes("workstation"));
    expect([workstation.onOldCa().sort(), pinnedBy(away)]).toEqual([
      ["rack", "web"],
      loadOrganisation(workstation.env).caCertificate,
    ]);
    expect(await preboot(away, [leader])).toBe("known away");
    succeeded(await workstation.enroll("close"));
  });

  it("on another machine reaches a window before it admits its next node", async () => {
    const carols = await workstation.addAdmin("carol");
    succeeded(await carols.admin("join", workstation.record));
    await workstation.open();
    await workstation.enrollNode("early");
    const { token, address, fingerprint } = await mintCloudToken(workstation.env, { node: "late" });
    succeeded(await carols.admin("remove-admin", "alice", "--pin-stdin"));

    const options = ["--gateway", address, "--fingerprint", fingerprint, "--token-file", "-", "--wait", "0"];
    const late = await capture(["sh", AGENT, "enroll", ...options, "--dir", scratch()], { input: token });

    expect(late.code).not.toBe(0);
    await waitFor("the window to close", 90, async () => (await workstation.lastEvent())?.kind === "window-closed");
    expect((await nodeRecords(workstation.env)).at(-1)).toMatchObject({ name: "early", status: "revoked" });
    expect(await windowStatus(workstation.env)).toBeUndefined();
  });
});
