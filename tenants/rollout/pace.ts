/* Spaces a rollout's starts so that it uses about half of each cloud's rate limit, which leaves room for other runs. */
import { namesOf } from "../../spec/hostnames";
import type { CloudName, TenantSpec } from "../../spec/types";
import type { RolloutAction } from "./types";

/** Hetzner allows 3,600 requests an hour. Linode allows 200 listings a minute, and Cloudflare 1,200 requests in five. */
const PER_SECOND: Record<CloudName | "cloudflare", number> = { hetzner: 0.5, linode: 1, cloudflare: 2 };
/** A repair of one server asks Hetzner 11 times, and Cloudflare 5 times and once for each record. An `up` asks less. */
const [PER_TENANT, PER_SERVER, PER_NAME] = [5, 7, 2];
/** This much of the allowance may be used at once, so a small fleet never waits. */
const BURST_MS = 120_000;

function secondsUsed(spec: TenantSpec): number {
  const requests = new Map<keyof typeof PER_SECOND, number>();
  const add = (service: keyof typeof PER_SECOND, amount: number): unknown =>
    requests.set(service, (requests.get(service) ?? PER_TENANT) + amount);
  for (const server of spec.servers) {
    if (!server.ssh) add(server.cloud, PER_SERVER);
    if (spec.dns === "cloudflare") add("cloudflare", PER_NAME * namesOf(spec, server).length);
  }
  return Math.max(0, ...[...requests].map(([service, amount]) => amount / PER_SECOND[service]));
}

/** @param pacedUntil The time up to which earlier starts have used the allowance. */
export const waitBeforeStart = (pacedUntil: number, now = Date.now()): number =>
  Math.max(pacedUntil - BURST_MS - now, 0);

/** The next `pacedUntil`. A reboot asks no cloud. */
export function afterStart(pacedUntil: number, spec: TenantSpec, action: RolloutAction, now = Date.now()): number {
  return Math.max(pacedUntil, now) + (action === "reboot" ? 0 : secondsUsed(spec) * 1000);
}
