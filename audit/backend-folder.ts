import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { type Environment, homeOf } from "../core/home";
import { usesDatabase } from "../database/settings";

/** The folder of a file backend. */
export function backendFolder(env: Environment): string | undefined {
  if (usesDatabase(env)) return undefined;
  if (!env.PULUMI_BACKEND_URL) return join(homeOf(env), "stacks");
  const path = /^file:\/\/([^?]*)/.exec(env.PULUMI_BACKEND_URL)?.[1];
  return path === undefined ? undefined : resolve(path.replace(/^~/, homedir()));
}
