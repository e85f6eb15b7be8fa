import { readdirSync } from "node:fs";
import { afterAll, afterEach, beforeAll, expect, it, onTestFinished } from "vitest";
import { launchGateway } from "../../enrollment/gateway/launch";
import { listNodes } from "../../enrollment/state";
import { type CloudToken, mintCloudToken, nodeRecords } from "../../enrollment/window/client";
import { closeWindow } from "../../enrollment/window/close";
import { capture, waitFor } from "../../lab/system/run";
import { SoftToken, describeWithTokens } from "../support/softhsm";
import { AGENT, GATEWAY_MAIN, clientOf, newConfig, openFor, scratch } from "./gateway/support";
import { Desk, listens, removeDesks, succeeded } from "./window-support";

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

  it("admits nobody from that moment, loses its gateway, and closes when it is resumed", async () => {
    const { status, child, ended } = await desk.openInForeground();
    const minted = await mintCloudToken(desk.env, { node: "late" });
    child.kill("SIGSTOP");

    expect((await enroll(minted)).code).toBe(1);
    await waitFor("the gateway to end", 90, async () => (await desk.gatewayPid()) === undefined);
    expect([await listens(status.listening), await nodeRecords(desk.env)]).toEqual([false, []]);

    child.kill("SIGCONT");
    expect(await ended).toMatchObject({ code: 1, stderr: expect.stringContaining("did not answer for 10 s") });
  });

  it("is ended by `close`, even with its gateway suspended too", async () => {
    const window = await desk.open();
    for (const pid of [(await desk.gatewayPid())!, window.pid]) process.kill(pid, "SIGSTOP");
    expect(await listens(window.listening)).toBe(true);

    succeeded(await desk.enroll("close"));

    expect([await listens(window.listening), await desk.gatewayPid(), readdirSync(desk.tmpfs)]).toEqual([
      false,
      undefined,
      [],
    ]);
    expect(await desk.lastEvent()).toMatchObject({ kind: "window-closed", window: window.id, reason: "command" });
  });
});
