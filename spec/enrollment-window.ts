/* Which edits need an enrollment window. */
import { InputError } from "../core/errors";
import type { ServerSpec, TenantSpec } from "./types";

/** What makes a server the machine that it is. */
export interface ServerIdentity {
  label: string;
  cloud?: string;
  region?: string;
  image?: string;
  node?: string;
  host?: string;
  hostKey?: string;
}

/** A tenant before an edit. */
export interface TenantIdentities {
  enrollment: TenantSpec["enrollment"];
  identities: ServerIdentity[];
}

export interface WindowNeed {
  /** Such as `adding the server app`. */
  what: string;
  /** Whether it creates a server, which takes a cloud token. */
  mints: boolean;
  /** Whether it deletes a server before the new one can enroll. */
  replaces?: boolean;
}

export function identityOf(server: ServerSpec): ServerIdentity {
  const { label } = server;
  if (server.ssh) return { label, node: server.node, host: server.ssh.host, hostKey: server.ssh.hostKey };
  return { label, cloud: server.cloud, region: server.region, image: server.image };
}

function isSame(old: ServerIdentity, wanted: ServerIdentity): boolean {
  if (wanted.cloud) return (["cloud", "region", "image"] as const).every((key) => old[key] === wanted[key]);
  const agrees = (key: "host" | "hostKey"): boolean => !old[key] || !wanted[key] || old[key] === wanted[key];
  const isNamed = wanted.node ? old.node === wanted.node : old.host === wanted.host;
  return isNamed && agrees("host") && agrees("hostKey");
}

/**
 * @param before Undefined for a new tenant.
 * @param wanted The identities of `spec`, where more is known of them than it says.
 */
export function windowNeeds(
  before: TenantIdentities | undefined,
  spec: TenantSpec,
  allowReplace: readonly string[],
  wanted = spec.servers.map(identityOf),
): WindowNeed[] {
  if (spec.enrollment !== "required") {
    return before?.enrollment === "required" ? [{ what: "turning `enrollment` off", mints: false }] : [];
  }
  return wanted.flatMap((identity) => {
    const old = before?.identities.filter(({ label }) => label === identity.label) ?? [];
    const mints = identity.cloud !== undefined;
    // `allowReplace` alone needs a window. Otherwise the disk could be deleted before a token turned out to be needed.
    if (old.some((each) => isSame(each, identity)) && !(mints && allowReplace.includes(identity.label))) return [];
    const verb = !mints ? "adopting" : old.length > 0 ? "replacing" : "adding";
    return [{ what: `${verb} the server ${identity.label}`, mints, ...(verb === "replacing" && { replaces: true }) }];
  });
}

/** @param how The command that opens one. */
export function noWindowFor(needs: readonly WindowNeed[], how = "hiveforge enroll open"): InputError {
  const advertise = needs.some(({ mints }) => mints) ? " --advertise HOST:PORT" : "";
  return InputError.at(
    "enrollment",
    `no enrollment window is open, and it takes one for ${needs.map(({ what }) => what).join(" and ")}. ` +
      `An admin opens one on this machine with \`${how}${advertise}\`.`,
  );
}
