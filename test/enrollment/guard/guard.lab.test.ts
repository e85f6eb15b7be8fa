import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { afterAll, afterEach, beforeAll, expect, it, onTestFinished } from "vitest";
import { waitFor } from "../../../core/retry";
import { announce, type AnnounceOptions, clearAnnouncement } from "../../../enrollment/gossip/announce";
import { CHALLENGE_QUERY, NOTICE_TAG, WindowKey } from "../../../enrollment/gossip/notice";
import { SerfClient, serfFrom } from "../../../enrollment/gossip/serf";
import { type Guard, type GuardOptions, startGuard } from "../../../enrollment/guard/guard";
import { loadOrganisation, saveOrganisation } from "../../../enrollment/organisation/file";
import { organisationFile } from "../../../enrollment/paths";
import { revokeNode } from "../../../enrollment/state";
import { ROOT } from "../../cli/support";
import { type Serf, startSerf } from "../../support/serf";
import { describeWithTokens } from "../../support/softhsm";
import { buildKey, installBootTools, scratch } from "../boot/support";
import { secret } from "../gateway/support";
import { type Admin, newAdmin, newOrganisation, withAdmins } from "./support";

const GATEWAY = "192.0.2.1:8443";
const ADMITTED = `gateway ${GATEWAY}`;
const inAnHour = () => Date.now() + 3_600_000;

describeWithTokens("the connection guard", () => {
  let [alice, bob]: Admin[] = [];
  let acme: Awaited<ReturnType<typeof newOrganisation>>;
  let [keeper, member]: Awaited<ReturnType<typeof acme.enroll>>[] = [];
  /** The window runs on `workstation`, and the guard on `watch`. */
  let [workstation, watch]: Serf[] = [];
  let guard: Guard;

  const guardOn = (options: Partial<GuardOptions> = {}) =>
    startGuard({
      ...{ env: { ...acme.env, ...watch.env }, identity: keeper.dir, listen: { host: "127.0.0.1", port: 0 } },
      ...{ warn: () => undefined, followEveryMs: 50, ...options },
    });
  const ownGuard = async (options?: Partial<GuardOptions>) => {
    const started = await guardOn(options);
    onTestFinished(started.stop);
    return started;
  };
  const open = async (options: Partial<AnnounceOptions> = {}) => {
    const base = { serf: serfFrom(workstation.env), organisation: acme.organisation.id, gateway: `https://${GATEWAY}` };
    const announcement = await announce({ ...base, admin: alice, until: new Date(inAnHour()), ...options });
    onTestFinished(announcement.retract);
    return announcement;
  };
  const until = (answer: string, bearer?: string, at = guard) =>
    waitFor(`the guard to answer "${answer}"`, 90, async () => (await acme.ask(at, bearer)) === answer);
  const seen = async (name: string) => (await watch.members()).find((member) => member.name === name);
  /** A refusal means something only once the guard's own agent has the notice. */
  const noticeOf = (name: string) =>
    waitFor("the notice to spread", 90, async () => (await seen(name))?.tags[NOTICE_TAG]);

  /** A member that shows `tag`, and answers challenges as it likes. */
  async function pose(serf: Serf, tag: string, answer: (challenge: Buffer) => Buffer) {
    const client = await SerfClient.connect(serfFrom(serf.env));
    onTestFinished(() => client.close());
    await client.answerQueries(CHALLENGE_QUERY, answer);
    await client.setTag(NOTICE_TAG, tag);
    await waitFor("the notice to spread", 90, async () => (await seen(serf.name))?.tags[NOTICE_TAG] === tag);
    return client;
  }
  const grantFor = (node: string, admin = alice, until = inAnHour()) =>
    WindowKey.granted({ organisation: acme.organisation.id, node, gateway: `https://${GATEWAY}`, until }, admin);

  beforeAll(async () => {
    await installBootTools();
    // The largest signature that a token makes must fit in Serf's answer.
    [alice, bob] = [await newAdmin("alice", 4096), await newAdmin("bob")];
    acme = await newOrganisation([alice, bob]);
    [keeper, member] = [await acme.enroll("keeper"), await acme.enroll("member")];
    workstation = await startSerf("workstation");
    watch = await startSerf("watch", { join: workstation.bind });
    guard = await guardOn();
  });
  afterEach(async () => {
    for (const { env } of [workstation, watch]) await clearAnnouncement(serfFrom(env));
    await waitFor("the notice to go", 90, async () => !(await seen("workstation"))?.tags[NOTICE_TAG]);
  });
  afterAll(() => Promise.all([guard?.stop(), workstation?.stop(), watch?.stop()]));

  it("admits a known node always, and an unknown one from the announcement to its retraction", async () => {
    const answers = () => Promise.all([undefined, member.secret, secret(), "x"].map((it) => acme.ask(guard, it)));
    expect(await answers()).toEqual(["refused", "known member", "refused", "refused"]);
    const { node, retract } = await open();
    expect(node).toBe("workstation");
    await until(ADMITTED);
    expect((await answers()).slice(1)).toEqual(["known member", "refused", "refused"]);
    await retract();
    expect(await answers()).toEqual(["refused", "known member", "refused", "refused"]);
  });

  it("refuses a revoked node and an expired one, even while a window is open", async () => {
    const [revoked, expired] = [await acme.enroll("revoked"), await acme.enroll("expired", 1)];
    await open();
    await until(ADMITTED);
    expect(await acme.ask(guard, revoked.secret)).toBe("known revoked");
    await revokeNode(acme.state, "revoked");
    expect(await acme.ask(guard, revoked.secret)).toBe("refused");
    await until("refused", expired.secret);
  });

  it("keeps the notice fresh with one signature of the admin's, and refuses once the window's time is up", async () => {
    let signatures = 0;
    const counted = { ...alice, sign: (data: Buffer) => (signatures++, alice.sign(data)) };
    const { retract } = await open({ admin: counted, lifetimeMs: 3000 });
    const first = await noticeOf("workstation");
    await waitFor("the first notice to lapse", 90, () => Date.now() > Number(first.split(".")[2]));
    await until(ADMITTED);
    expect(signatures).toBe(1);
    await retract();

    const over = await grantFor("workstation", alice, Date.now());
    await pose(workstation, over.notice(inAnHour()), (challenge) => over.answer(challenge));
    expect(await acme.ask(guard)).toBe("refused");
  });

  it("refuses an expired notice", async () => {
    const key = await grantFor("workstation");
    const client = await pose(workstation, key.notice(Date.now()), (challenge) => key.answer(challenge));
    expect(await acme.ask(guard)).toBe("refused");
    await client.setTag(NOTICE_TAG, key.notice(inAnHour()));
    await until(ADMITTED);
  });

  it.each([
    ["somebody who is no admin", async () => ({ admin: await newAdmin("alice") })],
    ["another organisation with the same admin", async () => ({ organisation: secret() })],
  ])("refuses the announcement of %s", async (_who, options) => {
    await open(await options());
    await noticeOf("workstation");
    expect(await acme.ask(guard)).toBe("refused");
  });

  it("refuses another member that passes a true window's notice and answers off as its own", async () => {
    const key = await grantFor("workstation");
    await pose(watch, key.notice(inAnHour()), (challenge) => key.answer(challenge));
    expect(await acme.ask(guard)).toBe("refused");
    await open();
    await until(ADMITTED);
  });

  it("refuses a notice and an answer that are replayed after the close, though neither has expired", async () => {
    const { retract } = await open({ lifetimeMs: 600_000 });
    const notice = await noticeOf("workstation");
    const spy = await SerfClient.connect(serfFrom(watch.env));
    const answer = await waitFor("an answer", 90, () =>
      spy.query("workstation", CHALLENGE_QUERY, Buffer.alloc(32), 3000),
    );
    spy.close();
    await retract();
    await pose(workstation, notice, () => answer);
    expect(await acme.ask(guard)).toBe("refused");
  });

  it("refuses a removed admin's announcement, also when the older record is put back", async () => {
    const env = { ...acme.env, ...watch.env };
    const warnings: string[] = [];
    const own = await ownGuard({ warn: (message) => warnings.push(message) });
    const before = readFileSync(organisationFile(env));
    await open({ admin: bob });
    await until(ADMITTED, undefined, own);
    saveOrganisation(env, await withAdmins(acme.organisation, [alice]));
    expect(await acme.ask(own)).toBe("refused");
    writeFileSync(organisationFile(env), before);
    expect(await acme.ask(own)).toBe("refused");
    expect(warnings).toEqual([expect.stringContaining("Keeping revision 2")]);
  });

  it("refuses once the window is killed, and the notice that it leaves lapses", async () => {
    const { key, certificate } = await buildKey("carol");
    const other = await newOrganisation([{ ...alice, certificate }]);
    const own = await ownGuard({ env: { ...other.env, ...watch.env }, identity: (await other.enroll("one")).dir });
    const options = { serf: { address: workstation.rpc }, organisation: other.organisation.id, gateway: GATEWAY };
    const script = `require("./dist/enrollment/gossip/announce").announce({ ...${JSON.stringify(options)},
      lifetimeMs: 3000, until: new Date(Date.now() + 1e6), admin: { certificate: ${JSON.stringify(certificate)},
      sign: async (data) => require("crypto").sign("sha256", data, fs.readFileSync("${key}")) } })`;
    const window = spawn(process.execPath, ["-e", script], { cwd: ROOT, stdio: "inherit" });
    onTestFinished(() => void window.kill("SIGKILL"));
    await waitFor("the window", 90, async () => (await other.ask(own)) === ADMITTED);
    window.kill("SIGKILL");
    await once(window, "close");
    const killed = Date.now();
    expect(await other.ask(own)).toBe("refused");
    expect(Number((await noticeOf("workstation")).split(".")[2])).toBeLessThanOrEqual(killed + 3000);
  });

  it("passes over a failed member, which keeps its tags", async () => {
    const doomed = await startSerf("doomed", { join: watch.bind });
    onTestFinished(doomed.stop);
    await open({ serf: serfFrom(doomed.env), lifetimeMs: 600_000 });
    await until(ADMITTED);
    await doomed.stop();
    await waitFor("Serf to see the failure", 120, async () => (await seen("doomed"))?.status === "failed");
    expect((await seen("doomed"))?.tags).toHaveProperty(NOTICE_TAG);
    const client = await SerfClient.connect(serfFrom(watch.env));
    expect(await client.liveMembersWith(NOTICE_TAG).finally(() => client.close())).toEqual([]);
    expect(await acme.ask(guard)).toBe("refused");
  });

  it("does without Serf for known nodes, and finds it again, as the window does", async () => {
    const authKey = { SERF_RPC_AUTH: "sesame" };
    const config = `${scratch()}/serf.json`;
    writeFileSync(config, JSON.stringify({ rpc_auth: "sesame" }));
    const args = ["-config-file", config];
    let serf = await startSerf("alone", { args });
    onTestFinished(() => serf.stop());
    await expect(open({ serf: serfFrom(serf.env) })).rejects.toThrow(/authentication required/i);
    const own = await ownGuard({ env: { ...acme.env, ...serf.env, ...authKey } });
    const troubles: string[] = [];
    await open({ serf: serfFrom({ ...serf.env, ...authKey }), lifetimeMs: 3000, onTrouble: (it) => troubles.push(it) });
    await until(ADMITTED, undefined, own);

    await serf.stop();
    expect([await acme.ask(own), await acme.ask(own, member.secret)]).toEqual(["try again", "known member"]);
    await waitFor("the window to notice", 90, () => troubles.length > 0);
    await expect(open({ serf: serfFrom(serf.env) })).rejects.toThrow("Start `serf agent`");
    serf = await startSerf("alone", { rpc: serf.rpc, args });
    await until(ADMITTED, undefined, own);
  });

  it("on another member, follows enrollments, revocations and admins, and outlasts the leader", async () => {
    const org = await newOrganisation([alice, bob]);
    const [first, second] = [await org.enroll("first"), await org.enroll("second")];
    const leader = await ownGuard({ env: { ...org.env, ...watch.env }, identity: first.dir });
    const env = { ...org.machine(), ...watch.env };
    const options = { env, identity: second.dir, follow: { node: "first", ...leader.listening } };
    const answers = (at: Guard, bearer: string, answer: string) =>
      waitFor(answer, 90, async () => (await org.ask(at, bearer)) === answer);

    await expect(guardOn({ ...options, follow: undefined })).rejects.toThrow("--follow: is needed");
    await expect(guardOn({ ...options, identity: keeper.dir })).rejects.toThrow("another CA");
    const warnings: string[] = [];
    const follow = { ...options.follow, node: "impostor" };
    const misled = await ownGuard({ ...options, follow, warn: (message) => warnings.push(message) });
    await waitFor("a warning", 90, () => warnings.some((warning) => warning.includes("altnames")));
    expect(await org.ask(misled, first.secret)).toBe("try again");
    for (const path of ["/v1/roster", "/v1/organisation"])
      expect(await org.ask(leader, undefined, path)).toBe("refused");

    const follower = await ownGuard(options);
    const third = await org.enroll("third");
    await answers(follower, third.secret, "known third");
    await revokeNode(org.state, "third");
    await answers(follower, third.secret, "refused");
    saveOrganisation(org.env, await withAdmins(org.organisation, [alice]));
    await waitFor("the new record", 90, () => loadOrganisation(env).admins.length === 1);

    await Promise.all([leader.stop(), follower.stop()]);
    const again = await ownGuard(options);
    expect([await org.ask(again, first.secret), await org.ask(again, third.secret)]).toEqual([
      "known first",
      "refused",
    ]);
  });

  it("drops stalled, oversized and surplus connections while a known node gets in", async () => {
    const own = await ownGuard({ limits: { connections: 8, requestMs: 2000 } });
    const dropped = [];
    for (let count = 0; count < 30; count++) {
      const socket = connect(own.listening).on("error", () => undefined);
      dropped.push(new Promise((resolve) => socket.on("close", resolve)));
      await once(socket, "connect");
      // The kernel forgets a wholly silent connection that overflows its queue, and tells nobody.
      socket.write("\x16");
    }
    await until("known member", member.secret, own);
    expect(await acme.ask(own, `${member.secret}\nX-Padding: ${"x".repeat(8000)}`)).toBe("unreachable");
    await Promise.all(dropped);
  });
});
