import type { Environment } from "../core/home";
import type { CloudName, CloudServerSpec, TenantSpec } from "../spec/types";
import type { Cloud } from "./cloud";
import { hetznerCloud } from "./hetzner";
import type { ApiClient } from "./http";
import { linodeCloud } from "./linode";

export const CLOUDS: Record<CloudName, Cloud> = { linode: linodeCloud, hetzner: hetznerCloud };

export function createdServers(spec: Pick<TenantSpec, "servers">): CloudServerSpec[] {
  return spec.servers.filter((server) => server.ssh === undefined);
}

export function cloudsOf(spec: Pick<TenantSpec, "servers">): CloudName[] {
  return [...new Set(createdServers(spec).map((server) => server.cloud))];
}

/** The variable that holds a cloud's token, if one does. */
export function tokenVariable(cloud: Cloud, env: Environment): string | undefined {
  return cloud.tokenVariables.find((variable) => env[variable]);
}

export function clientOf(cloud: Cloud, env: Environment, signal?: AbortSignal): ApiClient | undefined {
  const variable = tokenVariable(cloud, env);
  return variable === undefined ? undefined : cloud.client(env[variable] ?? "", env).until(signal);
}

/** An error from a cloud or its plugin, followed by the fix if that is known. */
export function withAdvice(message: string): string {
  const advice = Object.values(CLOUDS).flatMap((cloud) => cloud.adviceOn(message) ?? []);
  return advice.length > 0 ? [message.trim().replace(/\.?$/, "."), ...advice].join(" ") : message;
}
