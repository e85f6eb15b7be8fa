/* All that tenants/ and components/ know of enrollment. */
import type { Environment } from "../core/home";
import type { WindowNeed } from "../spec/enrollment-window";
import type * as Tenants from "./tenants";

export type { EnrolledHost, Invitation, NodeIdentity } from "./tenants";

/** Loaded on demand, so that a tenant without enrollment does not pay for it. */
export function enrollment(): Promise<typeof Tenants> {
  return import("./tenants/index.js");
}

export async function requireWindow(env: Environment, needs: readonly WindowNeed[]): Promise<void> {
  if (needs.length > 0) await (await enrollment()).requireWindow(env, needs);
}
