import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { usesDatabase } from "../database/settings";
import { type Environment, homeOf } from "../spec/home";

/** The folder of a file backend. */
export function backendFolder(env: Environment): string | undefined {
  if (usesDatabase(env)) return undefined;
  if (!env.PULUMI_BACKEND_URL) return join(homeOf(env), "stacks");
  const path = /^file:\/\/([^?]*)/.exec(env.PULUMI_BACKEND_URL)?.[1];
  return path === undefined ? undefined : resolve(path.replace(/^~/, homedir()));
}
