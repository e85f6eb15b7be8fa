import { readdirSync } from "node:fs";
import { afterAll, afterEach, beforeAll, expect, it, onTestFinished } from "vitest";
import { capture } from "../../core/process";
import { waitFor } from "../../core/retry";
import type { CloudToken } from "../../enrollment/gateway/contract";
import { launchGateway } from "../../enrollment/gateway/launch";
import { listNodes } from "../../enrollment/state";
import { mintCloudToken } from "../../enrollment/window/client";
import { closeWindow } from "../../enrollment/window/close";
import { SoftToken, describeWithTokens } from "../support/softhsm";
import { AGENT, GATEWAY_MAIN, clientOf, newConfig, openFor, scratch } from "./gateway/support";
import { nodeRecords } from "./node-records";
import { Workstation, listens, removeWorkstations, succeeded } from "./window-support";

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
  let workstation: Workstation;
  beforeAll(async () => void (workstation = await new Workstation().found(new SoftToken("alice"))));
  afterEach(() => closeWindow(workstation.env));
  afterAll(removeWorkstations);

  const enroll = ({ token, address, fingerprint }: CloudToken) => {
    const options = ["--gateway", address, "--fingerprint", fingerprint, "--token-file", "-", "--wait", "0"];
    return capture(["sh", AGENT, "enroll", ...options, "--dir", scratch()], { input: token });
  };

  it("admits nobody from that moment, loses its gateway, and closes when it is resumed", async () => {
    const { status, child, ended } = await workstation.openInForeground();
    const minted = await mintCloudToken(workstation.env, { node: "late" });
    child.kill("SIGSTOP");

    expect((await enroll(minted)).code).toBe(1);
    await waitFor("the gateway to end", 90, async () => (await workstation.gatewayPid()) === undefined);
    expect([await listens(status.listening), await nodeRecords(workstation.env)]).toEqual([false, []]);

    child.kill("SIGCONT");
    expect(await ended).toMatchObject({ code: 1, stderr: expect.stringContaining("did not answer for 10 s") });
  });

  it("is ended by `close`, even with its gateway suspended too", async () => {
    const window = await workstation.open();
    for (const pid of [(await workstation.gatewayPid())!, window.pid]) process.kill(pid, "SIGSTOP");
    expect(await listens(window.listening)).toBe(true);

    succeeded(await workstation.enroll("close"));

    expect([await listens(window.listening), await workstation.gatewayPid(), readdirSync(workstation.tmpfs)]).toEqual([
      false,
      undefined,
      [],
    ]);
    expect(await workstation.lastEvent()).toMatchObject({
      kind: "window-closed",
      window: window.id,
      reason: "command",
    });
  });
});
