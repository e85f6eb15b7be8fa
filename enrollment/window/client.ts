/* How another process of this user, such as the Pulumi program, deals with the window. It loads little. */
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import type { CloudToken } from "../gateway/contract";
import { windowFolder } from "../paths";
import type { NodeRecord } from "../state";
import { promptingForTouch } from "../token/touch";
import { NoWindowError, callWindow } from "./socket";
import type { TokenRequest, WindowStatus } from "./types";

/** Undefined while no window is open, and on a machine that has no organisation. */
export async function windowStatus(env: Environment): Promise<WindowStatus | undefined> {
  try {
    return await callWindow(windowFolder(env), "status");
  } catch (error) {
    if (error instanceof NoWindowError) return undefined;
    throw error;
  }
}

/** The admin's token signs a fresh challenge for each. @throws NoWindowError */
export function mintCloudToken(env: Environment, request: TokenRequest, askTouch?: () => void): Promise<CloudToken> {
  return promptingForTouch(callWindow(windowFolder(env), "mint", request), askTouch);
}

/** Cutting a node off does not wait for a window that is suspended or closing: its gateway notices by itself. */
export async function revokeMember(env: Environment, name: string): Promise<NodeRecord> {
  try {
    return await callWindow(windowFolder(env), "revoke", name);
  } catch (error) {
    if (error instanceof InputError) throw error;
    return (await import("./state.js")).revokeWhileShut(env, name);
  }
}
