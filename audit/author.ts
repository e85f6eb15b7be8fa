import { hostname, userInfo } from "node:os";
import { unlessThrows } from "../core/errors";
import type { Environment } from "../core/home";

/** Who started this run. */
export function actorOf(env: Environment): string {
  // A container may run under a user id that has no account.
  const user = unlessThrows(() => userInfo().username) ?? (env.USER || env.USERNAME || `uid-${process.getuid?.()}`);
  return env.HIVEFORGE_ACTOR || `${user}@${hostname()}`;
}
