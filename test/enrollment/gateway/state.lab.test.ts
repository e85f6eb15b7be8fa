import { once } from "node:events";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { waitFor } from "../../../core/retry";
import { Enrollments } from "../../../enrollment/gateway/enrollments";
import { Issuer } from "../../../enrollment/gateway/issuer";
import { formatMessage, parseMessage } from "../../../enrollment/gateway/message";
import { Proofs } from "../../../enrollment/gateway/proofs";
import { reissue } from "../../../enrollment/gateway/reissue";
import { deliver, maintainerSocket } from "../../../enrollment/maintainer/deliver";
import { maintain, relay } from "../../../enrollment/maintainer/maintainer";
import { readMembers, recordNotice } from "../../../enrollment/maintainer/members";
import {
  type Notice,
  type StateOptions,
  enrollmentLog,
  findNode,
  listNodes,
  nodeBySecret,
  revokeNode,
} from "../../../enrollment/state";
import { readState } from "../../../enrollment/state/file";
import { NodeStore } from "../../../enrollment/state/store";
import { HOST_KEY, events, newConfig, open, scratch, secret } from "./support";

const disk = vi.hoisted(() => ({ afterWrite: undefined as ((path: string) => void) | undefined }));

vi.mock("node:fs", async (original) => {
  const fs = await original<Record<string, (...args: unknown[]) => unknown>>();
  const watched =
    (name: string) =>
    (...args: unknown[]) => {
      fs[name]!(...args);
      disk.afterWrite?.(String(args[0]));
    };
  return { ...fs, writeFileSync: watched("writeFileSync"), renameSync: watched("renameSync") };
});

afterEach(() => {
  vi.useRealTimers();
  disk.afterWrite = undefined;
});

/** The gateway's own steps, with the peer's address given in the tunnel's place. */
async function newOrganisation() {
  const config = await newConfig();
  const proofs = new Proofs(config.admins);
  const tunnel = { prefix: "10.213", directions: {}, sync: async () => {}, stop: async () => {} };
  const parts = {
    store: new NodeStore(config.state),
    proofs,
    issuer: await Issuer.create(config),
    tunnel,
    pendingSeconds: 3600,
  };
  await reissue(parts.store, parts.issuer);
  const enrollments = new Enrollments(parts);
  async function enroll(node: string, { token } = proofs.mint({ node, admin: "alice" })) {
    const answer = parseMessage(await enrollments.enroll(formatMessage({ retry: secret(), token }), "192.0.2.1"));
    const confirm = (fields = {}) =>
      enrollments.confirm(formatMessage({ nonce: answer.nonce, ...fields }), answer["tunnel-address"]!);
    return { confirm, secret: answer["preboot-secret"]! };
  }
  return { config, proofs, state: config.state, folder: config.state.folder, enroll };
}

describe("a node's record", () => {
  it("takes its SSH details from the first confirmation alone", async () => {
    const { enroll, folder } = await newOrganisation();
    const web = await enroll("web");
    await web.confirm({ "ssh-host-key": HOST_KEY, "ssh-port": "2222" });
    await web.confirm({ "ssh-port": "23", address: "192.0.2.66" });
    expect(findNode(folder, "web")).toMatchObject({
      status: "confirmed",
      address: "192.0.2.1",
      sshPort: 2222,
      sshHostKey: HOST_KEY,
    });
    expect(readState(folder).notices).toHaveLength(1);
  });

  it("expires while pending, with no gateway running, and never once confirmed", async () => {
    const { enroll, folder } = await newOrganisation();
    const [web, db] = [await enroll("web"), await enroll("db")];
    await db.confirm();
    vi.setSystemTime(Date.now() + 3_600_000);
    expect(listNodes(folder).map(({ status }) => status)).toEqual(["expired", "confirmed"]);
    expect([nodeBySecret(folder, web.secret), nodeBySecret(folder, db.secret)?.name]).toEqual([undefined, "db"]);
    await expect(web.confirm()).rejects.toThrow("no node has that peer");
  });

  it("keeps a confirmed name until it is revoked, and the old secret stays dead after", async () => {
    const { enroll, folder, state, config } = await newOrganisation();
    const old = await enroll("web");
    await old.confirm();
    await expect(enroll("web")).rejects.toThrow("a confirmed node has that name");
    await expect((await open(config)).mint("web")).rejects.toThrow("revoke it first");
    await revokeNode(state, "web");
    await enroll("web");
    await expect(old.confirm()).rejects.toThrow("not that peer's nonce");
    expect(nodeBySecret(folder, old.secret)).toBeUndefined();
  });

  it("is left alone in a file that is damaged or from a later release", async () => {
    const { enroll, folder, state } = await newOrganisation();
    await enroll("web");
    const path = join(folder, "nodes.json");
    const whole = readFileSync(path, "utf8");
    for (const [text, advice] of [
      [whole.slice(0, 99), "Restore it"],
      [whole.replace('"v":1', '"v":2'), "Upgrade"],
    ] as const) {
      writeFileSync(path, text);
      await expect(revokeNode(state, "web")).rejects.toThrow(advice);
      expect(readFileSync(path, "utf8")).toBe(text);
    }
  });

  it("is served by one gateway at a time", async () => {
    await expect(open((await open()).config)).rejects.toThrow("A gateway already serves these nodes");
  });
});

it("loses no confirmation, event or notice, and takes no token again, wherever a kill falls", async () => {
  const { config, proofs, enroll, folder } = await newOrganisation();
  const minted = proofs.mint({ node: "web", admin: "alice" });
  const moments: { folder: string; told: string[] }[] = [];
  let told = ["none", "pending"];
  // What a kill would leave, but for the lock, which this process still holds.
  disk.afterWrite = (path) => {
    if (!path.startsWith(folder)) return;
    moments.push({ folder: scratch(), told });
    cpSync(folder, moments.at(-1)!.folder, { recursive: true, filter: (path) => !path.includes(".lock") });
  };
  const web = await enroll("web", minted);
  told = ["pending", "confirmed"];
  await web.confirm();
  told = ["confirmed"];
  disk.afterWrite(folder);
  disk.afterWrite = undefined;
  expect(moments.length).toBeGreaterThan(15);

  for (const { folder, told } of moments) {
    const restarted = await open({ ...config, state: { ...config.state, folder } });
    expect((await restarted.enroll({ token: minted.token })).status).toBe(403);
    await restarted.gateway.close();

    const status = findNode(folder, "web")?.status ?? "none";
    const steps = ["none", "pending", "confirmed"].indexOf(status);
    expect(told).toContain(status);
    expect(events(folder).flatMap(({ node, event }) => (node ? event : []))).toEqual(
      ["enrolled", "confirmed"].slice(0, steps),
    );
    expect(readState(folder).notices).toHaveLength(status === "confirmed" ? 1 : 0);
    expect(await enrollmentLog(restarted.config.state).verifyChain()).toMatchObject({ ok: true });
  }
});

describe("the maintainer", () => {
  function startMaintainer(state: StateOptions) {
    const stop = new AbortController();
    const running = maintain({ state, signal: stop.signal, onTrouble: console.error });
    onTestFinished(async () => void (await (stop.abort(), running.catch(() => undefined))));
    return running;
  }

  it("hears what happened while it was down, with no gateway running", async () => {
    const { enroll, folder, state } = await newOrganisation();
    for (const name of ["web", "db"]) await (await enroll(name)).confirm();
    await revokeNode(state, "db");
    expect(await deliver(new NodeStore(state))).toBe(3);

    void startMaintainer(state);

    await waitFor("the notices to be heard", 50, () => readState(folder).notices.length === 0);
    expect(readMembers(folder)).toMatchObject([
      { name: "web", status: "confirmed" },
      { name: "db", status: "revoked" },
    ]);
    await expect(startMaintainer(state)).rejects.toThrow("already running");
    const rival = { state, socket: join(folder, "own.sock"), signal: AbortSignal.abort(), onTrouble: console.error };
    await expect(relay(rival)).rejects.toThrow("already running");
  });

  it("is told again by the gateway until it acknowledges", async () => {
    const { enroll, folder, config } = await newOrganisation();
    await (await enroll("web")).confirm();
    await open(config);
    const heard: Notice[] = [];
    const theirs = createServer((caller) =>
      createInterface(caller).on("line", (line) => {
        if (heard.push(JSON.parse(line)) === 1) caller.destroy();
        else caller.write(`${JSON.stringify({ ack: heard[0]!.id })}\n`);
      }),
    );
    await once(theirs.listen(maintainerSocket(folder)), "listening");
    onTestFinished(() => void theirs.close());

    await waitFor("the notice to be heard", 50, () => readState(folder).notices.length === 0);
    expect(heard).toMatchObject(Array(2).fill({ v: 1, event: "confirmed", node: { name: "web" } }));
    await expect(startMaintainer(config.state)).rejects.toThrow("is in use");
  });

  it("does not let a repeated confirmation undo a revocation", async () => {
    const { enroll, folder, state } = await newOrganisation();
    await (await enroll("web")).confirm();
    await revokeNode(state, "web");
    const { notices } = readState(folder);
    expect([...notices, ...notices].map((notice) => recordNotice(folder, notice))).toEqual([true, true, false, false]);
    expect(readMembers(folder)).toMatchObject([{ status: "revoked" }]);
  });

  it("asks for a shorter socket in a deep folder, where the gateway still runs", async () => {
    const state = { folder: join(scratch(), "deep".repeat(30)), auditKey: secret() };
    await (await open(await newConfig({ state }))).enrolled("web");
    await revokeNode(state, "web");
    expect(await deliver(new NodeStore(state))).toBe(1);
    await expect(startMaintainer(state)).rejects.toThrow("--socket");
  });

  it("leaves a file that stands where its socket should be", async () => {
    const { enroll, folder, state } = await newOrganisation();
    await enroll("web");
    writeFileSync(maintainerSocket(folder), "mine");
    await expect(startMaintainer(state)).rejects.toThrow("is in use");
    expect(readFileSync(maintainerSocket(folder), "utf8")).toBe("mine");
  });
});
