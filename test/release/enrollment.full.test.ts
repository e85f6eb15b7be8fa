import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { findNode } from "../../enrollment/state";
import { stateOf } from "../../enrollment/window/state";
import { installPackages } from "../../lab/system/packages";
import { waitFor } from "../../lab/system/run";
import { scratch } from "../enrollment/gateway/support";
import { authorityAt, forgedGuard } from "../enrollment/guard/forgery";
import { askGuard, confirmMember, memberIn, preboot } from "../enrollment/guard/support";
import { DIST, Desk, removeDesks, succeeded } from "../enrollment/window-support";
import { startSerf } from "../support/serf";
import { SoftToken, describeWithTokens } from "../support/softhsm";
import { buildFirstRelease } from "./support";

describeWithTokens("an organisation from which release 0.1.0 removed an admin", () => {
  afterAll(removeDesks);

  it("has the whole removal and signed revocations after one publish, and loses no member", async () => {
    await installPackages(["busybox", "curl"], process.env, console.log);
    const [release, serf] = [scratch(), await startSerf("desk")];
    onTestFinished(serf.stop);
    buildFirstRelease(release);
    const [desk, racks] = [new Desk(serf.env), new Desk(serf.env)];
    desk.dist = racks.dist = join(release, "dist");
    await desk.found(new SoftToken("alice"));
    const bobs = await desk.addAdmin("bob", { HIVEFORGE_HOME: desk.env.HIVEFORGE_HOME! });
    const kept = await authorityAt(bobs);

    // That release could not confirm the machine that opens windows, whose node therefore expired.
    await desk.open("--pending", "5s");
    const keeper = await desk.enrollNode("desk");
    succeeded(await desk.enroll("close"));
    await bobs.open();
    const state = stateOf(desk.env);
    const [rack, web, gone, waiting] = [
      ...[await bobs.enrollNode("rack"), await bobs.enrollNode("web")],
      ...[await bobs.enrollNode("gone"), await bobs.enrollNode("waiting")],
    ] as [string, string, string, string];
    for (const dir of [rack, web, gone]) await confirmMember(state, { dir });
    succeeded(await desk.enroll("close"));
    succeeded(await desk.enroll("revoke", "gone"));
    succeeded(await desk.admin("remove-admin", "bob", "--pin-stdin"));
    // Another token gets his name, which must not hide whom he admitted.
    await desk.addAdmin("bob");
    await waitFor("desk to expire", 90, () => findNode(state.folder, "desk")?.status === "expired");

    const firstCa = join(scratch(), "ca.crt");
    copyFileSync(join(web, "ca.crt"), firstCa);
    const answers = (guard: Parameters<typeof askGuard>[1], answer: string) =>
      waitFor(answer, 90, async () => (await askGuard(firstCa, guard, memberIn(web).secret)) === answer);
    succeeded(await racks.admin("join", desk.record));
    const oldLeader = await desk.guard(keeper);
    const oldFollower = await racks.guard(rack, undefined, "--follow", oldLeader.address);
    await answers(oldFollower, "known web");
    await Promise.all([oldLeader.stop(), oldFollower.stop()]);

    desk.dist = racks.dist = DIST;
    const leader = await desk.guard(keeper);
    // Between the upgrade and the publish, that release's preboots get in as before.
    await answers(leader, "known web");
    const published = JSON.parse(succeeded(await desk.publish("--json")));

    expect(published).toMatchObject({ caReplaced: true, cancelled: ["waiting"], onOldCa: ["rack", "web"] });
    expect(published.admittedByRemoved).toEqual(["rack", "web"].map((name) => ({ name, admin: "bob" })));
    const follower = await racks.guard(rack, undefined, "--follow", leader.address);
    await waitFor("the follower to move", 90, () => !desk.onOldCa().includes("rack"));
    await answers(follower, "known web");
    expect([await preboot(web, [follower, leader]), desk.onOldCa()]).toEqual(["known web", []]);
    expect([await preboot(gone, [follower]), await preboot(waiting, [follower])]).toEqual(["refused", "refused"]);
    const forged = await forgedGuard(kept, "desk");
    expect([await preboot(web, [forged]), forged.secrets]).toEqual(["no answer", []]);

    succeeded(await desk.enroll("revoke", "rack"));
    await answers(follower, "try again");
    expect(await desk.warnings()).toBe("");
    expect(JSON.parse(succeeded(await desk.publish("--json")))).toMatchObject({ caReplaced: false, cancelled: [] });
  });
});
