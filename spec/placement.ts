import { withoutUndefined } from "../core/data";
import type { Problem } from "../core/errors";
import type { PlacementKey } from "./clouds";
import { type Role, servicesOf } from "./roles";
import type { TenantSpec } from "./types";

/** The part of a spec that decides whether an edit loses a disk. It holds no secret. */
export interface TenantPlacement extends Pick<
  TenantSpec,
  "name" | "slug" | "baseDomain" | "protect" | "sshPort" | "dns" | "domains"
> {
  servers: ServerPlacement[];
}

export interface ServerBasics {
  label: string;
  role: Role;
  /** `existing` for a server that hiveforge did not create. */
  cloud: string;
  providerId?: string;
  /** In a result, these two are only given for an existing server whose spec records them. */
  region?: string;
  plan?: string;
}

export type ServerPlacement = ServerBasics & Partial<Record<PlacementKey, string>>;

export const EXISTING = "existing";

export function placementOf(spec: TenantSpec): TenantPlacement {
  const { name, slug, baseDomain, protect, sshPort, dns, domains, servers } = spec;
  const placements = servers.map(({ label, role, ...server }): ServerPlacement => {
    if (server.ssh) {
      const { providerId, region, plan } = server;
      return withoutUndefined({ label, role, cloud: EXISTING, providerId, region, plan });
    }
    return { label, role, cloud: server.cloud, region: server.region, plan: server.plan, image: server.image };
  });
  return { name, slug, baseDomain, protect, sshPort, dns, ...(domains && { domains }), servers: placements };
}

/** A created server whose disk an edit destroys. */
export interface LostDisk {
  label: string;
  /** Such as `Changing its region from a to b`. */
  how: string;
  /** Whether it is deleted before the run has proved anything. Otherwise it goes last, and only if all else passed. */
  goesFirst: boolean;
}

function lossOf(
  old: ServerPlacement,
  before: TenantPlacement,
  after: TenantPlacement,
): Omit<LostDisk, "label"> | undefined {
  const same = after.servers.find(({ label }) => label === old.label);
  if (same) {
    const key = (["cloud", "region", "image"] as const).find((each) => old[each] !== same[each]);
    return key && { how: `Changing its ${key} from ${old[key]} to ${same[key]}`, goesFirst: key !== "cloud" };
  }
  // A label names the server's resources, and follows the role unless it is set. So this may be meant as a rename.
  const successor = after.servers.find(
    ({ label, role }) =>
      !before.servers.some((server) => server.label === label) &&
      servicesOf(role).some((service) => servicesOf(old.role).includes(service)),
  );
  const how = successor
    ? `Putting "${successor.label}" in its place (set \`label: ${old.label}\` to keep it)`
    : "Leaving it out of the spec";
  return { how, goesFirst: false };
}

export function lostDisks(before: TenantPlacement, after: TenantPlacement): LostDisk[] {
  return before.servers
    .filter(({ cloud }) => cloud !== EXISTING)
    .flatMap((old) => {
      const loss = lossOf(old, before, after);
      return loss ? [{ label: old.label, ...loss }] : [];
    });
}

/**
 * Why a tenant may not go from one spec to the next. The command, the library, the control plane and plain Pulumi all
 * ask here: a disk goes only when someone has named its server.
 */
export function objectionsTo(
  before: TenantPlacement,
  after: TenantPlacement,
  allowReplace: readonly string[],
): Problem[] {
  if (before.slug !== after.slug) {
    const message = `This stack is the tenant ${before.slug}, and cannot become ${after.slug}. Set \`slug: ${before.slug}\` to rename it, or use another stack.`;
    return [{ path: "slug", message }];
  }
  return lostDisks(before, after).flatMap(({ label, how }) => {
    const path = `servers[${label}]`;
    if (before.protect) {
      const message = `${how} would destroy the server, and the tenant is protected. Apply \`protect: false\` first, in a run of its own.`;
      return [{ path, message }];
    }
    if (allowReplace.includes(label)) return [];
    const successor = after.servers.find((server) => server.label === label);
    const move = successor && successor.cloud !== EXISTING ? " `hiveforge move FILE` does it and keeps the data." : "";
    const message = `${how} would ${successor ? "replace" : "delete"} the server and destroy its disk. Undo that, or back it up and pass --allow-replace ${label} (over HTTP, allowReplace; under plain Pulumi, hiveforge:allowReplace).${move}`;
    return [{ path, message }];
  });
}
