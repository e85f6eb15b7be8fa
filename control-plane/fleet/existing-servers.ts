/** What the service's operator lets a spec that comes over HTTP say of servers that exist. */
import { isDeepStrictEqual } from "node:util";
import { InputError, type Problem } from "../../core/errors";
import type { Environment } from "../../core/home";
import type { TenantSpec } from "../../spec/types";

/** By default nothing, since `ssh` has the service connect to any address that the caller names. */
export function sshOverHttp(env: Environment): "" | "keys" | "agent" {
  const value = env.HIVEFORGE_API_SSH?.trim().toLowerCase() ?? "";
  if (value === "" || value === "keys" || value === "agent") return value;
  throw InputError.at("HIVEFORGE_API_SSH", 'must be "keys" or "agent". Set one of them for the service, or unset it.');
}

/** The service's agent may open machines that are not the caller's. A server that has its key already may stay as it is. */
export function borrowedKeys(spec: TenantSpec, env: Environment, stored?: TenantSpec): Problem[] {
  return spec.servers.flatMap(({ label, node, ssh }) => {
    if (!(ssh?.agentKey ?? ssh?.jump?.agentKey) || sshOverHttp(env) === "agent") return [];
    const old = stored?.servers.find((server) => server.label === label);
    if (isDeepStrictEqual([node, ssh], [old?.node, old?.ssh])) return [];
    const message =
      "would use the service's own SSH agent, which its operator has not allowed. Give privateKey instead.";
    return [{ path: `servers[${label}].ssh`, message }];
  });
}
