import { withoutUndefined } from "../core/data";
import { refuseAny } from "../core/errors";
import type { Environment } from "../core/home";
import { readApp } from "./app";
import { readAuthorizedKeys } from "./authorized";
import { requireWithin } from "./confine";
import { readDomains } from "./domains";
import { mergeBases } from "./extends";
import type { SecretReference } from "./key";
import { FIRST_YEAR } from "./moment";
import { type Origins, withOrigins } from "./origins";
import { readVpn } from "./peers";
import { Reader, type Section } from "./reader";
import { checkTenant } from "./rules";
import { TENANT } from "./schema";
import { type OnDefaults, readServers } from "./servers";
import { RESERVED_SLUGS, slugify } from "./slug";
import { isSpareName } from "./spare";
import { readTls } from "./tls";
import type { TenantSpec } from "./types";

export type { TenantInput } from "./types";

export interface ParseOptions {
  /**
   * Where relative paths in the spec start from.
   * @default the working folder
   */
  folder?: string;
  /**
   * Supplies what the spec is silent on.
   * @default process.env
   */
  env?: Environment;
  /** For a dry run, in which `authorizedKey` may be absent or empty. */
  keyOptional?: boolean;
  /**
   * Whether the spec may name files and variables. The files that `env` names are read regardless.
   * @default true
   */
  files?: boolean;
  /** For a spec that is not trusted: the folder outside which it may name no file. No secret is read for it. */
  confineTo?: string;
  /** Told the path of each file that the spec names, and of each that its compose file refers to, even if it is absent. */
  onFile?: (path: string) => void;
  /** Told what was found on the disk and left out of the spec. */
  onWarning?: (warning: string) => void;
  /**
   * For a spec that was checked when it was given, and is only being applied. An earlier release may have stored a mask
   * as a secret, an expiry in a mistyped year or a compose file that is now refused, and none of those must
   * stop a rollback or the removal of a VPN peer.
   */
  accepted?: boolean;
  onDefaults?: OnDefaults;
  /** For a preview. A secret that cannot be read here is then no error: this is told, and a placeholder is used. */
  onUnreadSecret?: (path: string, reference: SecretReference) => void;
  /** For input that `mergeBases` gave. */
  origins?: Origins;
}

/**
 * Checks a tenant, fills in its defaults and reads in the files that it names.
 * @throws InputError with every problem found.
 */
export function parseSpec(given: unknown, options: ParseOptions = {}): TenantSpec {
  const { input, origins } = mergeBases(given, options);
  const checkFile = (file: string, mayBeAbsent?: boolean): void => {
    options.onFile?.(file);
    if (options.confineTo !== undefined) requireWithin(options.confineTo, file, mayBeAbsent);
  };
  const { folder = process.cwd(), env = process.env, files, accepted } = options;
  const reader = new Reader(folder, env, files, checkFile, accepted, { ...options, origins });
  const tenant = reader.section(TENANT, input, "");
  const { values } = tenant;
  const year = new Date(values.expiresAt ?? Date.now()).getUTCFullYear();
  if (year < FIRST_YEAR && !accepted) {
    tenant.report("expiresAt", `is in the year ${year}. Write the year in full, as in 2030-06-30.`);
  }

  const draft = {
    ...values,
    slug: slugOf(tenant, accepted),
    adminEmail: values.adminEmail ?? `ops@${values.baseDomain}`,
    authorizedKey: readAuthorizedKeys(values.authorizedKey, reader, options.keyOptional ?? false),
    servers: readServers(values.servers, reader, options.onDefaults),
    app: readApp(values.app, reader),
    tls: readTls(values.tls, reader),
    domains: readDomains(values.domains, reader),
    vpn: readVpn(values.vpn, reader),
  };
  checkTenant(draft, reader);
  refuseAny(withOrigins(reader.problems, origins));
  for (const warning of reader.warnings) options.onWarning?.(warning);

  // With no problem reported, no part of the draft is missing.
  return withoutUndefined({ ...draft, servers: draft.servers.map(({ path, ...server }) => server) }) as TenantSpec;
}

function slugOf(tenant: Section<typeof TENANT>, isAccepted = false): string | undefined {
  const { name } = tenant.values;
  const slug = tenant.has("slug") ? tenant.values.slug : name && slugify(name);
  if (slug === "") {
    tenant.report("name", "has no letter or digit to make a slug from. Set slug, such as acme.");
  } else if (slug && (RESERVED_SLUGS.has(slug) || (isSpareName(slug) && !isAccepted))) {
    const advice = `Set slug to another, such as ${slug}-team.`;
    if (tenant.has("slug")) tenant.report("slug", `"${slug}" is reserved. ${advice}`);
    else tenant.report("name", `gives the slug "${slug}", which is reserved. ${advice}`);
  }
  return slug || undefined;
}
