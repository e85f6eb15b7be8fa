import { camelCase, isAbsent, isMapping, type Mapping, withoutUndefined } from "../core/data";
import { InputError } from "../core/errors";
import { resolvePath } from "../core/text";
import { PLACEMENT_KEYS } from "./clouds";
import { dnsLabel } from "./fields";
import { slugify } from "./slug";
import { isKeyText } from "./ssh-keys";
import type { TenantSpec } from "./types";

/** The flags that set a key of the spec, as they were typed. Paths are relative to the working folder. */
export interface SpecFlags {
  name?: string;
  slug?: string;
  baseDomain?: string;
  tier?: string;
  adminEmail?: string;
  authorizedKey?: string[];
  sshPort?: string;
  cap?: string;
  cloud?: string;
  region?: string;
  plan?: string;
  image?: string;
  sshKey?: string;
}

const SSH_PORT_WITHOUT_FILE = 2222;

/** Lays flags over what a file held (`undefined` with no file), for `parseSpec` to check. `input` is not changed. */
export function applyFlags(input: unknown, flags: SpecFlags): unknown {
  const base = input === undefined ? { sshPort: SSH_PORT_WITHOUT_FILE } : input;
  if (!isMapping(base)) return base;
  const { name, slug, baseDomain, tier, adminEmail, sshPort, cap, authorizedKey } = flags;
  return override(base, {
    ...{ name, slug, baseDomain, tier, adminEmail, sshPort, wallClockCapSeconds: cap },
    authorizedKey: authorizedKey?.length ? authorizedKey.map(absoluteUnlessKey) : undefined,
    servers: serversWith(valueAt(base, "servers"), flags),
  });
}

/** Lays flags over the spec that a tenant has. Another cloud does not take over the old one's region, plan and image. */
export function applyFlagsToStored(stored: TenantSpec, flags: SpecFlags): unknown {
  const cloud = flags.cloud?.trim().toLowerCase();
  const servers = stored.servers.map((server) =>
    !server.ssh && cloud && cloud !== server.cloud ? without({ ...server }, PLACEMENT_KEYS) : server,
  );
  return applyFlags({ ...stored, servers }, flags);
}

/** The slug that flags alone name, if they name one. Whether it is a good one is for `parseSpec` to say. */
export function slugInFlags({ slug, name }: SpecFlags): string | undefined {
  return slug === undefined ? (name && slugify(name)) || undefined : dnsLabel.safeParse(slug).data;
}

function serversWith(given: unknown, { cloud, region, plan, image, sshKey }: SpecFlags): unknown {
  const placement = withoutUndefined({ cloud, region, plan, image });
  const placementFlags = Object.keys(placement);
  if (isAbsent(given)) return placementFlags.length > 0 ? [placement] : undefined;
  if (!Array.isArray(given)) return given;

  if (placementFlags.length > 0 && given.length > 0 && given.every((server) => !isAbsent(sshOf(server)))) {
    const message = "applies to servers that hiveforge creates, and all of this tenant's exist already. Leave it out.";
    throw new InputError(placementFlags.map((flag) => ({ path: `--${flag}`, message })));
  }
  return given.map((server: unknown) => {
    if (!isMapping(server)) return server;
    const ssh = sshOf(server);
    if (isAbsent(ssh)) return override(server, placement);
    if (sshKey === undefined || !isMapping(ssh)) return server;
    return override(server, {
      ssh: override(without(ssh, ["privateKey", "agentKey"]), { privateKeyPath: absoluteUnlessKey(sshKey) }),
    });
  });
}

/** A node exists too, whether or not it says how to log in. */
function sshOf(server: unknown): unknown {
  if (!isMapping(server)) return undefined;
  return valueAt(server, "ssh") ?? (isAbsent(valueAt(server, "node")) ? undefined : {});
}

/** The parser would look for a relative path beside the tenant file. */
function absoluteUnlessKey(value: string): string {
  return isKeyText(value) ? value : resolvePath(value, process.cwd(), process.env);
}

function valueAt(mapping: Mapping, key: string): unknown {
  return Object.entries(mapping).find(([spelling]) => camelCase(spelling) === key)?.[1];
}

function without(mapping: Mapping, keys: readonly string[]): Mapping {
  return Object.fromEntries(Object.entries(mapping).filter(([spelling]) => !keys.includes(camelCase(spelling))));
}

function override(mapping: Mapping, values: Mapping): Mapping {
  const given = withoutUndefined(values);
  return { ...without(mapping, Object.keys(given)), ...given };
}
