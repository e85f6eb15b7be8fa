import { once } from "node:events";
import { readdirSync } from "node:fs";
import { spawn } from "node:child_process";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, it, onTestFinished } from "vitest";
import { lockHolder } from "../../audit/lock";
import { launchGateway } from "../../enrollment/gateway/launch";
import { gatewayLock } from "../../enrollment/paths";
import { enrollmentLog, listNodes } from "../../enrollment/state";
import { type CloudToken, mintCloudToken, nodeRecords } from "../../enrollment/window/client";
import { closeWindow } from "../../enrollment/window/close";
import { lockOf } from "../../enrollment/window/lock";
import { stateOf } from "../../enrollment/window/state";
import { capture, waitFor } from "../../lab/system/run";
import { SoftToken, describeWithTokens } from "../support/softhsm";
import { AGENT, GATEWAY_MAIN, clientOf, newConfig, openFor, scratch } from "./gateway/support";
import { DIST, Desk, listens, removeDesks, succeeded } from "./window-support";

it("a gateway answers only while its window admits, and ends at its deadline although nobody tells it to", async () => {
  const config = await newConfig();
  let admits = false;
  const gateway = await launchGateway(GATEWAY_MAIN, config, { ...openFor(3600), admits: async () => admits });
  onTestFinished(() => gateway.close());
  const { enroll } = clientOf(config, gateway.listening.port);
  const { token } = await gateway.mint({ node: "web", admin: "alice" });
  expect([(await enroll({ token })).status, listNodes(config.state.folder)]).toEqual([503, []]);
  admits = true;
  expect((await enroll({ token })).status).toBe(200);
  await gateway.close();

  const brief = await launchGateway(GATEWAY_MAIN, config, openFor(1));
  onTestFinished(() => brief.close());
  expect(await brief.ended).toBe("Its time was up.");
  expect(await listens(brief.address)).toBe(false);
});

describeWithTokens("a window whose process is suspended", () => {
  let desk: Desk;
  beforeAll(async () => void (desk = await new Desk().found(new SoftToken("alice"))));
  afterEach(() => closeWindow(desk.env));
  afterAll(removeDesks);

  const enroll = ({ token, address, fingerprint }: CloudToken) => {
    const options = ["--gateway", address, "--fingerprint", fingerprint, "--token-file", "-", "--wait", "0"];
    return capture({ file: "sh", args: [AGENT, "enroll", ...options, "--dir", scratch()] }, { input: token });
  };
  const gatewayPid = async () => (await lockHolder(gatewayLock(stateOf(desk.env).folder)))?.pid;
  const lastEvent = () => enrollmentLog(stateOf(desk.env)).findLast(() => true);

  it("admits nobody from that moment, loses its gateway, and closes when it is resumed", async () => {
    const { status, child, ended } = await desk.openInForeground();
    const minted = await mintCloudToken(desk.env, { node: "late" });
    child.kill("SIGSTOP");

    expect((await enroll(minted)).code).toBe(1);
    await waitFor("the gateway to end", 90, async () => (await gatewayPid()) === undefined);
    expect([await listens(status.listening), await nodeRecords(desk.env)]).toEqual([false, []]);

    child.kill("SIGCONT");
    expect(await ended).toMatchObject({ code: 1, stderr: expect.stringContaining("did not answer for 10 s") });
  });

  it.each([
    ["suspended", "SIGSTOP"],
    ["killed", "SIGKILL"],
  ])("is ended by `close`, with its gateway suspended and itself %s", async (_state, signal) => {
    const window = await desk.open();
    process.kill((await gatewayPid())!, "SIGSTOP");
    process.kill(window.pid, signal);
    expect(await listens(window.listening)).toBe(true);

    succeeded(await desk.enroll("close"));

    expect([await listens(window.listening), await gatewayPid(), readdirSync(desk.tmpfs)]).toEqual([
      false,
      undefined,
      [],
    ]);
    if (signal === "SIGSTOP") expect(await lastEvent()).toMatchObject({ kind: "window-closed", window: window.id });
    expect(await desk.open("--listen", window.listening)).toMatchObject({ listening: window.listening });
  });

  it("is ended by `close` while it waits for its PIN", async () => {
    const args = [join(DIST, "cli/main.js"), "enroll", "open", "--no-tunnel", "--no-announce", "--pin-stdin"];
    const opening = spawn(process.execPath, args, { env: desk.env });
    onTestFinished(() => void opening.kill("SIGKILL"));
    const ended = once(opening, "exit");
    await waitFor("the window's lock", 90, () => lockHolder(lockOf(desk.env)));

    expect(succeeded(await desk.enroll("close"))).toContain("The window is closed.");

    await ended;
    expect(await lastEvent()).toMatchObject({ kind: "window-refused" });
  });
});
