import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { waitFor } from "../../core/retry";
import { findNode } from "../../enrollment/state";
import { stateOf } from "../../enrollment/window/state";
import { installPackages } from "../../lab/system/packages";
import { scratch } from "../enrollment/gateway/support";
import { authorityAt, forgedGuard } from "../enrollment/guard/forgery";
import { askGuard, confirmMember, memberIn, preboot } from "../enrollment/guard/support";
import { DIST, Workstation, removeWorkstations, succeeded } from "../enrollment/window-support";
import { startSerf } from "../support/serf";
import { SoftToken, describeWithTokens } from "../support/softhsm";
import { buildFirstRelease } from "./support";

describeWithTokens("an organisation from which release 0.1.0 removed an admin", () => {
  afterAll(removeWorkstations);

  it("has the whole removal and signed revocations after one publish, and loses no member", async () => {
    await installPackages(["busybox", "curl"], process.env, console.log);
    const [release, serf] = [scratch(), await startSerf("workstation")];
    onTestFinished(serf.stop);
    buildFirstRelease(release);
    const [workstation, racks] = [new Workstation(serf.env), new Workstation(serf.env)];
    workstation.dist = racks.dist = join(release, "dist");
    await workstation.found(new SoftToken("alice"));
    const bobs = await workstation.addAdmin("bob", { HIVEFORGE_HOME: workstation.env.HIVEFORGE_HOME! });
    const kept = await authorityAt(bobs);

    // That release could not confirm the machine that opens windows, whose node therefore expired.
    await workstation.open("--pending", "5s");
    const keeper = await workstation.enrollNode("workstation");
    succeeded(await workstation.enroll("close"));
    await bobs.open();
    const state = stateOf(workstation.env);
    const [rack, web, gone, waiting] = [
      ...[await bobs.enrollNode("rack"), await bobs.enrollNode("web")],
      ...[await bobs.enrollNode("gone"), await bobs.enrollNode("waiting")],
    ] as [string, string, string, string];
    for (const dir of [rack, web, gone]) await confirmMember(state, { dir });
    succeeded(await workstation.enroll("close"));
    succeeded(await workstation.enroll("revoke", "gone"));
    succeeded(await workstation.admin("remove-admin", "bob", "--pin-stdin"));
    // Another token gets his name, which must not hide whom he admitted.
    await workstation.addAdmin("bob");
    await waitFor("workstation to expire", 90, () => findNode(state.folder, "workstation")?.status === "expired");

    const firstCa = join(scratch(), "ca.crt");
    copyFileSync(join(web, "ca.crt"), firstCa);
    const answers = (guard: Parameters<typeof askGuard>[1], answer: string) =>
      waitFor(answer, 90, async () => (await askGuard(firstCa, guard, memberIn(web).secret)) === answer);
    succeeded(await racks.admin("join", workstation.record));
    const oldLeader = await workstation.guard(keeper);
    const oldFollower = await racks.guard(rack, undefined, "--follow", oldLeader.address);
    await answers(oldFollower, "known web");
    await Promise.all([oldLeader.stop(), oldFollower.stop()]);

    workstation.dist = racks.dist = DIST;
    const leader = await workstation.guard(keeper);
    // Between the upgrade and the publish, that release's preboots get in as before.
    await answers(leader, "known web");
    const published = JSON.parse(succeeded(await workstation.publish("--json")));

    expect(published).toMatchObject({ caReplaced: true, cancelled: ["waiting"], onOldCa: ["rack", "web"] });
    expect(published.admittedByRemoved).toEqual(["rack", "web"].map((name) => ({ name, admin: "bob" })));
    const follower = await racks.guard(rack, undefined, "--follow", leader.address);
    await waitFor("the follower to move", 90, () => !workstation.onOldCa().includes("rack"));
    await answers(follower, "known web");
    expect([await preboot(web, [follower, leader]), workstation.onOldCa()]).toEqual(["known web", []]);
    expect([await preboot(gone, [follower]), await preboot(waiting, [follower])]).toEqual(["refused", "refused"]);
    const forged = await forgedGuard(kept, "workstation");
    expect([await preboot(web, [forged]), forged.secrets]).toEqual(["no answer", []]);

    succeeded(await workstation.enroll("revoke", "rack"));
    await answers(follower, "try again");
    expect(await workstation.warnings()).toBe("");
    expect(JSON.parse(succeeded(await workstation.publish("--json")))).toMatchObject({
      caReplaced: false,
      cancelled: [],
    });
  });
});
