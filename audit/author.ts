import { hostname, userInfo } from "node:os";
import type { Environment } from "../core/home";

/** Who started this run. */
export function actorOf(env: Environment): string {
  return env.HIVEFORGE_ACTOR || `${userOf(env)}@${hostname()}`;
}

function userOf(env: Environment): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under a user id that has no account.
    return env.USER || env.USERNAME || `uid-${process.getuid?.()}`;
  }
}
