/* All that tenants/ and components/ know of enrollment. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { ifPresent } from "../core/files";
import type { Environment } from "../core/home";
import type { WindowNeed } from "../spec/enrollment-window";
import { enrollmentFolder, logPathIn } from "./paths";
import type * as Tenants from "./tenants";

export type { EnrolledHost, Invitation, NodeIdentity } from "./tenants";

/** Loaded on demand, so that a tenant without enrollment does not pay for it. */
export function enrollment(): Promise<typeof Tenants> {
  return import("./tenants/index.js");
}

export async function requireWindow(env: Environment, needs: readonly WindowNeed[]): Promise<void> {
  if (needs.length > 0) await (await enrollment()).requireWindow(env, needs);
}

/** The audit logs of this machine's organisation, and of any that it had before. */
export function enrollmentLogPaths(env: Environment): string[] {
  const names = ifPresent(() => readdirSync(enrollmentFolder(env))) ?? [];
  const states = names.filter((name) => name.startsWith("state-"));
  return states.map((name) => logPathIn(join(enrollmentFolder(env), name))).filter(existsSync);
}
