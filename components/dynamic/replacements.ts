import type { Problem } from "../../core/errors";
import type { Environment } from "../../core/home";
import { lostDisks, placementOf } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";

/** A replacement deletes the old disk first. So under plain Pulumi too, the cloud is asked whether the new server can be had. */
export async function replacementProblems(before: TenantSpec, spec: TenantSpec, env: Environment): Promise<Problem[]> {
  if (!lostDisks(placementOf(before), placementOf(spec)).some(({ goesFirst }) => goesFirst)) return [];
  const { createdServers } = await import("../../clouds/index.js");
  const { cloudProblems } = await import("../../clouds/checks.js");
  // A reviewer's preview has tokens that only read.
  return cloudProblems(spec, createdServers(before), env, { mustWrite: false });
}
