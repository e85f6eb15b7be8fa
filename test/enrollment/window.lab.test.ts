import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, it } from "vitest";
import { capture } from "../../core/process";
import { waitFor } from "../../core/retry";
import type { CloudToken } from "../../enrollment/gateway/contract";
import { NOTICE_TAG } from "../../enrollment/gossip/notice";
import { type Guard, startGuard } from "../../enrollment/guard/guard";
import { loadOrganisation } from "../../enrollment/organisation/file";
import { enrollmentLog } from "../../enrollment/state";
import { mintCloudToken, windowStatus } from "../../enrollment/window/client";
import { closeWindow } from "../../enrollment/window/close";
import { NoWindowError } from "../../enrollment/window/socket";
import { stateOf } from "../../enrollment/window/state";
import type { WindowStatus } from "../../enrollment/window/types";
import { type Serf, freePort, startSerf } from "../support/serf";
import { PIN, SoftToken, describeWithTokens } from "../support/softhsm";
import { efiProgram, installBootTools } from "./boot/support";
import { nodeRecord } from "./node-records";
import { DIST, Workstation, listens, removeWorkstations, succeeded } from "./window-support";

const AGENT = join(DIST, "enrollment/agent/agent.sh");
const MARK = randomUUID();
/** Of the image, the gateway's code and the CA's key. */
const SECRETS = [MARK, "gateway.hiveforge.invalid", "BEGIN PRIVATE KEY-----\nMI"];

describeWithTokens("an enrollment window", () => {
  let [alice, workstation, serf, guard, ca] = [] as unknown as [SoftToken, Workstation, Serf, Guard, string];
  const machine = new Workstation();

  const agent = (dir: string, ...args: string[]) => ["sh", AGENT, ...args, "--dir", join(machine.folder, dir)];
  const enroll = ({ node, token, address }: CloudToken) =>
    capture(agent(node, "enroll", "--gateway", address, "--ca", ca, "--token-file", "-", "--wait", "60"), {
      input: token,
    });
  /** What the guard tells a preboot that it does not know. */
  const verdict = async () => {
    const route = [
      "--connect-to",
      `::127.0.0.1:${guard.listening.port}`,
      "https://first.node.hiveforge.invalid/v1/preboot",
    ];
    return (await capture(["curl", "-qs", "--noproxy", "*", "--cacert", ca, ...route])).stdout.trim();
  };
  const secretsIn = (folder: string) => {
    const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const contents = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name)));
    return SECRETS.filter((secret) => contents.some((bytes) => bytes.includes(secret)));
  };
  const childrenOf = (pid: number) =>
    readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  const procFile = (pid: string | number, name: string) => {
    try {
      return readFileSync(`/proc/${pid}/${name}`, "utf8");
    } catch {
      return "";
    }
  };
  const gatewayOf = ({ pid }: WindowStatus) =>
    childrenOf(pid).find((child) => procFile(child, "cmdline").includes("gateway.cjs"))!;

  async function expectOpen(window: WindowStatus) {
    expect(await listens(window.listening)).toBe(true);
    expect(secretsIn(workstation.tmpfs)).toEqual(SECRETS.slice(0, 2));
    expect(secretsIn(workstation.folder)).toEqual([]);
    await waitFor("the guard to admit", 90, async () => (await verdict()) === `gateway ${window.address}`);
  }

  async function expectShut({ listening }: WindowStatus) {
    expect(await listens(listening)).toBe(false);
    expect(readdirSync(workstation.tmpfs)).toEqual([]);
    expect(secretsIn(workstation.folder)).toEqual([]);
    expect((await serf.members())[0]!.tags).not.toHaveProperty(NOTICE_TAG);
    await waitFor("the guard to refuse", 90, async () => (await verdict()) === "refused");
    expect(await windowStatus(workstation.env)).toBeUndefined();
    await expect(mintCloudToken(workstation.env, { node: "late" })).rejects.toThrow(NoWindowError);
  }

  let image: string;
  beforeAll(async () => {
    await installBootTools();
    [serf, image, alice] = [await startSerf("workstation"), await efiProgram(MARK), new SoftToken("alice")];
    workstation = await new Workstation(serf.env).found(alice, "--signing", "provisioner");
    succeeded(await workstation.admin("publish", "--generation", `one=${image}`, "--pin-stdin"));
    writeFileSync((ca = join(machine.folder, "ca.crt")), loadOrganisation(workstation.env).caCertificate);
  });
  afterEach(async () => {
    await closeWindow(workstation.env);
    alice.plug(workstation.reader);
  });
  afterAll(async () => {
    await Promise.all([guard?.stop(), serf?.stop(), removeWorkstations()]);
  });

  it("enrolls a node and serves what its admin signs, and after `close` nothing of it is left", async () => {
    expect(secretsIn(workstation.folder)).toEqual([]);
    expect((await workstation.enroll("token", "first")).stderr).toContain("No enrollment window is open.");

    const port = await freePort();
    const window = await workstation.open(
      "--listen",
      `127.0.0.1:${port}`,
      "--advertise",
      `localhost:${port}`,
      "--pending",
      "3h",
    );
    expect(await windowStatus(workstation.env)).toMatchObject({
      advertised: true,
      address: `localhost:${port}`,
      announcedAs: "workstation",
    });
    const minted = JSON.parse(succeeded(await workstation.enroll("token", "first", "--json")));
    expect(minted.fingerprint).toBe(window.fingerprint);
    succeeded(await enroll(minted));
    expect(await nodeRecord(workstation.env, "first")).toMatchObject({
      status: "pending",
      admin: "alice",
      tokenId: minted.id,
    });
    const { enrolledAt, expiresAt } = (await nodeRecord(workstation.env, "first"))!;
    expect(Date.parse(expiresAt) - Date.parse(enrolledAt)).toBe(3 * 3_600_000);
    await expect(mintCloudToken(workstation.env, { node: "long", seconds: 601 })).rejects.toThrow("600 s at most");

    const fetched = join(machine.folder, "one.efi");
    const fetch = () => capture(agent("first", "fetch", "one", fetched));
    expect(window.images).toMatchObject([{ name: "one", status: "awaiting-approval" }]);
    expect((await fetch()).code).toBe(3);
    succeeded(await workstation.enroll("sign", window.images[0]!.digest));
    succeeded(await fetch());
    writeFileSync(join(machine.folder, "alice.crt"), alice.certificate);
    succeeded(await capture(["sbverify", "--cert", join(machine.folder, "alice.crt"), fetched]));

    const options = { env: workstation.env, identity: join(machine.folder, "first"), warn: console.warn };
    guard = await startGuard({ ...options, listen: { host: "127.0.0.1", port: 0 } });
    await expectOpen(window);
    expect(statSync(window.scratch).mode & 0o777).toBe(0o700);
    const shown = [window.pid, gatewayOf(window)].flatMap((pid) => [
      procFile(pid, "cmdline"),
      procFile(pid, "environ"),
    ]);
    expect(shown.filter((text) => text === "" || text.includes(PIN))).toEqual([]);
    expect((await workstation.tryOpen()).stderr).toContain("A window is open already: alice opened it");

    succeeded(await workstation.enroll("close"));
    await expectShut(window);
    expect(await workstation.lastEvent()).toMatchObject({ kind: "window-closed", reason: "command" });
    expect((await enrollmentLog(stateOf(workstation.env)).verifyChain()).ok).toBe(true);
  });

  it("closes when its time is up", async () => {
    const { status, ended } = await workstation.openInForeground("--for", "2s");
    expect(status.images).toMatchObject([{ status: "served" }]);
    expect(await ended).toMatchObject({ code: 0, stderr: expect.stringContaining("its time was up") });
    expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(status.closesAt));
    await expectShut(status);
  });

  type Running = Awaited<ReturnType<Workstation["openInForeground"]>>;
  it.each([
    ["SIGTERM", 0, "signal", ({ child }: Running) => child.kill("SIGTERM")],
    ["the token's removal", 0, "token-removed", () => alice.pull()],
    ["its gateway's death", 1, "failure", ({ status }: Running) => process.kill(Number(gatewayOf(status)), "SIGKILL")],
  ])("closes on %s", async (_cause, code, reason, cause) => {
    const running = await workstation.openInForeground();
    await expectOpen(running.status);
    cause(running);
    expect((await running.ended).code).toBe(code);
    await expectShut(running.status);
    expect(await workstation.lastEvent()).toMatchObject({ kind: "window-closed", reason });
  });

  it("takes its gateway with it on SIGKILL, and the next start clears the rest even if it opens nothing", async () => {
    const { status, child, ended } = await workstation.openInForeground();
    await expectOpen(status);
    const gateway = gatewayOf(status);
    child.kill("SIGKILL");
    await ended;
    await waitFor("the gateway to end", 90, () => procFile(gateway, "cmdline") === "");
    await waitFor("the guard to refuse", 90, async () => (await verdict()) === "refused");
    expect(existsSync(status.scratch)).toBe(true);
    alice.pull();
    expect((await workstation.tryOpen()).stderr).toContain("No token is plugged in");
    await expectShut(status);
  });

  it("leaves nothing when it fails half open, and decrypts to no disk", async () => {
    const listening = `127.0.0.1:${await freePort()}`;
    const { SERF_RPC_ADDR, HIVEFORGE_TMPFS } = workstation.env;
    try {
      workstation.env.SERF_RPC_ADDR = "no address";
      expect((await workstation.tryOpen({ flags: ["--listen", listening] })).stderr).toContain("SERF_RPC_ADDR");
      workstation.env.HIVEFORGE_TMPFS = DIST;
      expect(await workstation.tryOpen()).toMatchObject({
        code: 2,
        stderr: expect.stringContaining("is not on a tmpfs"),
      });
    } finally {
      Object.assign(workstation.env, { SERF_RPC_ADDR, HIVEFORGE_TMPFS });
    }
    await expectShut({ listening } as WindowStatus);
  });

  it("closes when the policy changes, and by a timed one serves the cloud tokens made before the token left", async () => {
    const { ended } = await workstation.openInForeground();
    succeeded(await workstation.admin("policy", "--serve", "timed", "--pin-stdin"));
    expect((await ended).stderr).toContain("policy changed");

    const window = await workstation.open();
    const minted = await mintCloudToken(workstation.env, { node: "second" });
    alice.pull();
    await expect(mintCloudToken(workstation.env, { node: "third" })).rejects.toThrow("token was pulled");
    await expectOpen(window);
    succeeded(await enroll(minted));
    alice.plug(workstation.reader);
    await expect(mintCloudToken(workstation.env, { node: "third" })).rejects.toThrow("token was pulled");
    expect(await windowStatus(workstation.env)).toMatchObject({ tokenPresent: false });

    succeeded(await workstation.enroll("revoke", "second"));
    await closeWindow(workstation.env);
    succeeded(await workstation.enroll("revoke", "first"));
    expect(succeeded(await workstation.enroll("list"))).toMatch(/first +revoked.*\nsecond +revoked/);
  });
});
