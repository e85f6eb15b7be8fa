import { createSocket } from "node:dgram";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { lockHolder } from "../../core/file-lock";
import { capture } from "../../core/process";
import { waitFor } from "../../core/retry";
import { TOUCH_PROMPT } from "../../enrollment/token/touch";
import { lockOf } from "../../enrollment/window/claim";
import { restoreEnrollment } from "../release/enrollment";
import { FIXTURES } from "../release/support";
import { newPivKey, plugPivCard } from "../support/piv";
import { freePort } from "../support/serf";
import { PIN, SOFTHSM_MODULE, SoftToken, describeWithTokens } from "../support/softhsm";
import { installBootTools } from "./boot/support";
import { AGENT, scratch } from "./gateway/support";
import { nodeRecords } from "./node-records";
import { Workstation, listens, removeWorkstations, succeeded } from "./window-support";

const OPEN = ["open", "--listen", "127.0.0.1:0", "--no-tunnel", "--no-announce", "--pin-stdin"];

function isFreeForUdp(port: number) {
  const socket = createSocket("udp4");
  return new Promise<boolean>((resolve) => {
    socket.on("error", () => resolve(false)).bind(port, "127.0.0.1", () => resolve(true));
  }).finally(() => socket.close());
}

describeWithTokens("a window in trouble", () => {
  let workstation: Workstation;
  beforeAll(async () => {
    workstation = await new Workstation({ PATH: await installBootTools() }).found(new SoftToken("alice"));
  });
  afterAll(removeWorkstations);

  it("leaves `close` a suspended gateway to end, after it was itself killed", async () => {
    const window = await workstation.open();
    process.kill((await workstation.gatewayPid())!, "SIGSTOP");
    process.kill(window.pid, "SIGKILL");
    expect(await listens(window.listening)).toBe(true);
    succeeded(await workstation.enroll("close"));
    expect([await listens(window.listening), readdirSync(workstation.tmpfs)]).toEqual([false, []]);
  });

  it("is ended by `close` while it waits for its PIN", async () => {
    const opening = workstation.start(...OPEN);
    await waitFor("the window's lock", 90, () => lockHolder(lockOf(workstation.env)));
    expect(succeeded(await workstation.enroll("close"))).toContain("The window is closed.");
    expect(await opening.code).not.toBe(0);
    expect(await workstation.lastEvent()).toMatchObject({ kind: "window-refused" });
  });

  it("does not keep a node from being revoked while it is suspended", async () => {
    const other = await new Workstation().found(new SoftToken("carol"));
    const window = await other.open();
    await other.enrollNode("web");
    process.kill(window.pid, "SIGSTOP");
    succeeded(await other.enroll("revoke", "web"));
    expect(await nodeRecords(other.env)).toMatchObject([{ name: "web", status: "revoked" }]);
    succeeded(await other.enroll("close"));
  });

  it("serves TFTP for as long as it runs, and stops when it is suspended", async () => {
    const port = await freePort();
    const { status, child } = await workstation.openInForeground("--tftp", `127.0.0.1:${port}`);
    await waitFor("more than its watchdog's patience", 90, () => Date.now() > Date.parse(status.openedAt) + 15_000);
    expect(await isFreeForUdp(port)).toBe(false);
    child.kill("SIGSTOP");
    await waitFor("tftpd to end", 90, () => isFreeForUdp(port));
    succeeded(await workstation.enroll("close"));
  });

  it("admits no token of an admin who was removed while it was suspended, not even once it is resumed", async () => {
    const bobs = await workstation.addAdmin("bob");
    const { status, child } = await workstation.openInForeground();
    child.kill("SIGSTOP");
    writeFileSync(join(bobs.folder, "pin"), PIN);
    const trust = ["--gateway", status.address, "--fingerprint", status.fingerprint, "--wait", "20"];
    const proof = ["--admin-token", SOFTHSM_MODULE, "--name", "late", "--pin-file", join(bobs.folder, "pin")];
    const enrolling = capture(["sh", AGENT, "enroll", ...trust, ...proof, "--dir", scratch()], { env: bobs.env });
    succeeded(await workstation.admin("remove-admin", "bob", "--pin-stdin"));
    child.kill("SIGCONT");
    expect((await enrolling).code).not.toBe(0);
    expect(await nodeRecords(workstation.env)).toEqual([]);
    succeeded(await workstation.enroll("close"));
  });

  it("warns of the gateway that 0.1.0 published, which `close` ends too, until a publish", async () => {
    const old = restoreEnrollment(join(FIXTURES, "0.1.0/enrollment.json.br"));
    const window = await old.open();
    expect(window.warnings.join()).toContain("keeps no deadline");
    for (const pid of [(await old.gatewayPid())!, window.pid]) process.kill(pid, "SIGSTOP");
    succeeded(await old.enroll("close"));
    expect(await listens(window.listening)).toBe(false);
    succeeded(await old.publish());
    expect(await old.warnings()).toBe("");
  });

  it("prompts for a touch while it opens in the background", async () => {
    const key = await newPivKey();
    const card = await plugPivCard({ "9a": key });
    const at = await new Workstation(card.env).foundWithCard();
    await card.set({ keys: { "9a": { ...key, touchPolicy: "always" } } });
    const opening = at.start(...OPEN, "--background");
    opening.child.stdin.end(`${PIN}\n`);
    await waitFor("the prompt", 90, () => opening.stderr.includes(TOUCH_PROMPT));
    await waitFor("the window", 90, async () => (await card.set({ touched: true })) && opening.child.exitCode !== null);
    expect(await opening.code).toBe(0);
    succeeded(await at.enroll("close"));
  });

  it("closes, and says why, when another program never lets go of the token", async () => {
    const card = await plugPivCard({ "9a": await newPivKey() });
    const at = await new Workstation(card.env).foundWithCard();
    const { ended } = await at.openInForeground();
    await card.hold();
    expect(await ended).toMatchObject({ code: 1, stderr: expect.stringContaining("gpgconf --kill scdaemon") });
    expect(await at.lastEvent()).toMatchObject({ kind: "window-closed", reason: "token-unresponsive" });
  });

  it("names the OpenSC that an RSA-4096 key needs", async () => {
    const card = await plugPivCard({ "9a": await newPivKey(4096) });
    const at = new Workstation(card.env);
    const { code, stderr } = await at.admin(
      "create",
      "acme",
      "--admin",
      "alice",
      "--store",
      at.stores[0]!,
      "--pin-stdin",
    );
    expect([code, stderr]).toEqual([1, expect.stringContaining("needs OpenSC 0.27")]);
  });

  it("does not open for a key that works without the PIN, which can still add the admin who replaces it", async () => {
    const [key, signing, encrypting] = await Promise.all([newPivKey(), newPivKey(), newPivKey()]);
    const better = ["--key-id", "02", "--encryption-key-id", "03"];
    const card = await plugPivCard({ "9a": key });
    const at = await new Workstation(card.env).foundWithCard();
    await card.set({ keys: { "9a": { ...key, pinPolicy: "never" }, "9c": signing, "9d": encrypting } });
    expect((await at.tryOpen()).stderr).toContain("works without the PIN");

    writeFileSync(join(at.folder, "new.pem"), succeeded(await at.admin("certificate", ...better)));
    succeeded(await at.admin("add-admin", "alice-2", "new.pem", "--pin-stdin"));
    succeeded(await at.admin("remove-admin", "alice", ...better, "--pin-stdin"));
    expect(await at.open(...better)).toMatchObject({ admin: "alice-2" });
    succeeded(await at.enroll("close"));

    const { pinsSent } = await card.set({ tries: 1 });
    expect((await at.tryOpen({ flags: better })).stderr).toContain("a piped one is not sent");
    expect(await card.state()).toMatchObject({ pinsSent });
  });
});
