import { expect, it, onTestFinished } from "vitest";
import { privateFolder } from "../../core/home";
import { windowFolder } from "../../enrollment/paths";
import { serveControls } from "../../enrollment/window/socket";
import type { WindowControls } from "../../enrollment/window/types";
import { machine } from "./tenant-support";

it("revokes a node even when the window cannot", async () => {
  const { env, run, gateway, arrive, statusOf } = await machine();
  await arrive((await gateway.mint({ node: "box", admin: "alice" })).token);
  const closing: Partial<WindowControls> = { revoke: () => Promise.reject(new Error("The gateway has stopped.")) };
  onTestFinished(await serveControls(privateFolder(windowFolder(env)), closing as WindowControls));

  expect(await statusOf("box")).toBe("pending");
  expect(await run(["enroll", "revoke", "box"])).toMatchObject({ code: 0, out: "box is revoked.\n" });
  expect(await statusOf("box")).toBe("revoked");
});
