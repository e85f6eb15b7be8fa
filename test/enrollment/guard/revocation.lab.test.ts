import { sign } from "node:crypto";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { waitFor } from "../../../core/retry";
import { RequestRefusedError } from "../../../enrollment/gateway/message";
import { type Guard, type GuardOptions, startGuard } from "../../../enrollment/guard/guard";
import { readIdentity } from "../../../enrollment/guard/identity";
import { stateFolder } from "../../../enrollment/paths";
import { findNode, revokeNode } from "../../../enrollment/state";
import { statePath } from "../../../enrollment/state/file";
import { readSigner } from "../../../enrollment/state/signer";
import { signList, verifyList } from "../../../enrollment/trust/list";
import { installPackages } from "../../../lab/system/packages";
import { type Serf, startSerf } from "../../support/serf";
import { describeWithTokens } from "../../support/softhsm";
import { scratch } from "../boot/support";
import { type Admin, type Member, mockGuard, newAdmin, newOrganisation, preboot, tlsOf } from "./support";

const NO = new RequestRefusedError("no");

describeWithTokens("a revocation", () => {
  let alice: Admin;
  let serf: Serf;

  beforeAll(async () => {
    await installPackages(["busybox", "curl"], process.env, console.log);
    [alice, serf] = await Promise.all([newAdmin("alice"), startSerf("workstation")]);
  });
  afterAll(() => serf?.stop());

  /** `workstation` keeps the nodes and runs the leader, `rack` runs a guard that follows it, and `web` is one more member. */
  async function site(options: Partial<GuardOptions> = {}) {
    const org = await newOrganisation([alice]);
    const [workstation, rack, web] = [
      await org.enroll("workstation"),
      await org.enroll("rack"),
      await org.enroll("web"),
    ];
    const warnings: string[] = [];
    const start = async (env: object, { dir }: Member, more: Partial<GuardOptions>) => {
      const guard = await startGuard({
        ...{ env: { ...env, ...serf.env }, identity: dir, listen: { host: "127.0.0.1", port: 0 }, followEveryMs: 50 },
        ...{ warn: (message: string) => void warnings.push(message), ...more },
      });
      onTestFinished(guard.stop);
      return guard;
    };
    const rackHome = org.machine();
    const lead = () => start(org.env, workstation, options);
    const follow = ({ node, listening }: Pick<Guard, "node" | "listening">) =>
      start(rackHome, rack, { follow: { node, ...listening } });
    /** A follower whose leader is out of reach. */
    const cutOff = async () =>
      follow(await mockGuard("workstation", tlsOf(workstation), new Error("down"), new Error("down")));
    const until = (guard: Guard, { secret }: Member, answer: string) =>
      waitFor(`"${answer}"`, 90, async () => (await org.ask(guard, secret)) === answer);
    const warned = (text: string) => waitFor(`"${text}"`, 90, () => warnings.some((it) => it.includes(text)));
    const listOf = async (guard: Guard) => `${await org.ask(guard, undefined, "/v1/members")}\n`;
    const revoke = (name: string) => revokeNode(org.state, name);
    const leader = await lead();
    const follower = await follow(leader);
    await until(follower, web, "known web");
    return {
      ...org,
      rackHome,
      workstation,
      rack,
      web,
      leader,
      follower,
      lead,
      follow,
      cutOff,
      until,
      warned,
      listOf,
      revoke,
    };
  }

  it("of a guard ends its admissions, across restarts, and it still refuses the revoked", async () => {
    const { workstation, web, follower, cutOff, until, ask, revoke } = await site();
    await revoke("rack");
    await until(follower, web, "try again");
    await revoke("web");
    await until(follower, web, "refused");
    await follower.stop();
    const again = await cutOff();
    expect([await ask(again, workstation.secret), await ask(again, web.secret)]).toEqual(["try again", "refused"]);
    expect([await preboot(workstation.dir, [again]), await preboot(web.dir, [again])]).toEqual([
      "no answer",
      "refused",
    ]);
  });

  it("of a leader takes its followers out of service, and they keep no new member from starting", async () => {
    const { web, leader, follower, until, ask, revoke, enroll, listOf } = await site();
    await revoke("workstation");
    await until(follower, web, "try again");
    expect(await ask(leader, web.secret)).toBe("try again");
    const late = await enroll("late");
    const [issued] = /^issued .*/m.exec(await listOf(leader))!;
    await waitFor("the list to spread", 90, async () => (await listOf(follower)).includes(issued));
    expect(await preboot(late.dir, [leader, follower])).toBe("no answer");
  });

  it("is what a follower takes its leader's 403 for, until that leader answers again", async () => {
    const { workstation, web, leader, follower, follow, cutOff, until, ask } = await site();
    await follower.stop();
    const refused = await follow(await mockGuard("workstation", tlsOf(workstation), NO, NO));
    await until(refused, web, "try again");
    await refused.stop();
    const again = await cutOff();
    expect(await ask(again, web.secret)).toBe("try again");
    await again.stop();
    await until(await follow(leader), web, "known web");
  });

  it("is missed by a guard that is cut off only for the life of its list, which editing its copy does not extend", async () => {
    const { organisation, web, leader, follower, lead, follow, until, ask, warned, rackHome } = await site({
      listSeconds: 3,
    });
    await leader.stop();
    await until(follower, web, "try again");
    await warned("is too old");
    await follower.stop();
    const copy = join(stateFolder(rackHome, organisation), "roster.json");
    writeFileSync(copy, readFileSync(copy, "utf8").replace("expires 1", "expires 2"));
    const again = await follow(leader);
    expect(await ask(again, web.secret)).toBe("try again");
    await again.stop();
    await until(await follow(await lead()), web, "known web");
  });

  it("stops a preboot that another guard would admit, and goes on stopping it when no guard knows better", async () => {
    const { web, leader, follower, cutOff, revoke, ask, enroll } = await site();
    await follower.stop();
    const behind = await cutOff();
    // That guard has not heard of this node, which must not count against it.
    const late = await enroll("late");
    expect(await ask(behind, late.secret)).toBe("refused");
    expect(await preboot(late.dir, [behind, leader])).toBe("known late");
    expect(await preboot(late.dir, [behind])).toBe("no answer");

    await revoke("web");
    expect(await preboot(web.dir, [behind])).toBe("known web");
    expect(await preboot(web.dir, [behind, leader])).toBe("refused");
    expect(await preboot(web.dir, [behind])).toBe("refused");
    await behind.stop();
    expect(await preboot(web.dir, [behind])).toBe("refused");
  });

  it("need not be listed: one guard's 403 outweighs a 200 and outlasts silence, unless that guard is revoked", async () => {
    const { rack, web, leader, follower, listOf, revoke } = await site();
    const refusing = await mockGuard("rack", tlsOf(rack), await listOf(follower), NO);
    await follower.stop();
    expect(await preboot(web.dir, [refusing, leader])).toBe("refused");
    expect(await preboot(web.dir, [leader])).toBe("known web");
    expect(await preboot(web.dir, [follower])).toBe("no answer");
    expect(await preboot(web.dir, [leader, refusing])).toBe("refused");
    expect(await preboot(web.dir, [follower])).toBe("refused");
    await revoke("rack");
    expect(await preboot(web.dir, [refusing, leader])).toBe("known web");
  });

  it("ends a node's certificate: with an old list or a new one, it is shown no secret as a guard", async () => {
    const { organisation, rack, web, leader, follower, follow, listOf, revoke, enroll, warned } = await site();
    const before = await listOf(follower);
    const replaying = await mockGuard("rack", tlsOf(rack), before, "known anyone\n");
    await follower.stop();
    await revoke("rack");
    const successor = await enroll("rack");
    expect(await preboot(web.dir, [replaying, leader])).toBe("known web");
    expect(await preboot(web.dir, [replaying])).toBe("no answer");

    // It has the name of a live member again, and says that it is that one.
    const { id, pin } = readIdentity(successor.dir, organisation);
    const claiming = (await listOf(leader)).replace(/^guard .*/m, `guard ${id} ${pin}`);
    const posing = await mockGuard("rack", tlsOf(rack), claiming, "known anyone\n");
    expect(await preboot(web.dir, [posing])).toBe("no answer");
    await follow(posing);
    await warned("its key is not the one that the member list names");
    expect([...replaying.secrets, ...posing.secrets]).toEqual([]);
  });

  it("is not undone by a backup of the nodes, nor at a follower by one of the whole folder", async () => {
    const { state, web, leader, follower, follow, until, ask, revoke, enroll } = await site();
    const backup = scratch();
    cpSync(state.folder, backup, { recursive: true });
    await revoke("web");
    await until(follower, web, "refused");
    cpSync(statePath(backup), statePath(state.folder));
    expect([findNode(state.folder, "web")?.status, await ask(leader, web.secret)]).toEqual(["revoked", "refused"]);

    await follower.stop();
    rmSync(state.folder, { recursive: true });
    cpSync(backup, state.folder, { recursive: true });
    const again = await follow(leader);
    await until(again, await enroll("late"), "known late");
    expect(await ask(again, web.secret)).toBe("refused");
    expect(await preboot(web.dir, [leader, again])).toBe("refused");
  });

  it("is taken from no list that is altered, replayed, signed by a node or made to name another CA", async () => {
    const { state, workstation, web, leader, follower, follow, until, listOf, revoke, warned, ask } = await site();
    const before = await listOf(leader);
    const claim = /^guard .*\n/m.exec(before)![0];
    const members = [...before.matchAll(/^member (.*)/gm)].map(([, digest]) => digest!);
    const signer = readSigner(state.folder)!;
    const byNode = before
      .replace(/^signer .*/m, `signer ${Buffer.from(tlsOf(workstation).cert).toString("base64")}`)
      .replace(/^signature [^]*/m, "");
    const nodeSignature = sign(null, Buffer.from(byNode), tlsOf(workstation).key).toString("base64");
    const lists = [
      before.replace("member ", `revoked ${findNode(state.folder, "web")!.id}\nmember `),
      `${byNode}signature ${nodeSignature}\n${claim}`,
      signList({ ...signer, authority: alice.certificate }, { members, revoked: [] }, 60).text + claim,
    ];
    for (const list of lists) {
      expect(verifyList(list, signer.authority)).toBeUndefined();
      expect(await preboot(web.dir, [await mockGuard("workstation", tlsOf(workstation), list, "known anyone\n")])).toBe(
        "no answer",
      );
    }
    expect(await preboot(web.dir, [leader])).toBe("known web");

    await revoke("web");
    await until(follower, web, "refused");
    await follower.stop();
    const again = await follow(await mockGuard("workstation", tlsOf(workstation), before, NO));
    await warned("older than the one that this guard has");
    expect(await ask(again, web.secret)).toBe("refused");
  });

  it("is not presumed of a pending node whose time ran out while a guard was cut off", async () => {
    const { leader, follower, cutOff, until, ask, enroll, confirm } = await site();
    const late = await enroll("late");
    await until(follower, late, "known late");
    await follower.stop();
    await confirm(late);
    // Its hour is up, and the guard's list is older than the node's confirmation.
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 3_601_000, shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const behind = await cutOff();
    expect(await ask(behind, late.secret)).toBe("try again");
    // The leader's own node never confirmed.
    expect(await preboot(late.dir, [behind, leader])).toBe("known late");
  });

  it("reaches a preboot whose clock is wrong, which is not refused for that", async () => {
    const { web, leader, revoke } = await site();
    expect(await preboot(web.dir, [leader], { hoursAhead: 23 })).toBe("known web");
    expect(await preboot(web.dir, [leader], { hoursAhead: 26 })).toBe("no answer");
    await revoke("web");
    expect(await preboot(web.dir, [leader], { hoursAhead: 26 })).toBe("refused");
  });
});
