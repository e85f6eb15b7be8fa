import { withoutUndefined } from "../core/data";
import { InputError } from "../core/errors";
import type { Environment } from "../core/home";
import { readApp } from "./app";
import { readAuthorizedKeys } from "./authorized";
import { requireWithin } from "./confine";
import { boolean, dnsLabel, domain, email, exactText, matching, nested, oneOf, password, port } from "./fields";
import { moment, text, wholeNumber } from "./fields";
import { FIRST_YEAR } from "./moment";
import { maskable, Reader, type Section } from "./reader";
import { checkTenant } from "./rules";
import { type OnDefaults, readServers } from "./servers";
import { RESERVED_SLUGS, slugify } from "./slug";
import { readTls } from "./tls";
import type { TenantSpec } from "./types";
import { readPeers } from "./vpn";

export type * from "./input";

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
   * Whether the spec may name files. Those that `env` names are read regardless.
   * @default true
   */
  files?: boolean;
  /** For a spec that is not trusted: the folder outside which it may name no file. */
  confineTo?: string;
  /** Told the path of each file that the spec names. */
  onFile?: (path: string) => void;
  /**
   * For a spec that was checked when it was given, and is only being applied. An earlier release may have stored a mask
   * as a secret, or an expiry in a mistyped year, and neither must stop a rollback or the removal of a VPN peer.
   */
  accepted?: boolean;
  onDefaults?: OnDefaults;
}

/** bcrypt ignores whatever comes after. */
const MAX_PASSWORD_BYTES = 72;

export const TENANT = {
  name: matching(
    text.transform((value) => value.replace(/\s+/g, " ").normalize("NFC")),
    /^\P{Cc}{1,1000}$/u,
    "from 1 to 1000 characters of text, with no control characters",
  ),
  slug: dnsLabel,
  baseDomain: domain,
  tier: oneOf(["solo", "standard", "pro"]).default("standard"),
  adminEmail: email,
  authorizedKey: nested,
  sshPort: port.default(22),
  serverSecret: maskable(
    matching(exactText, /^[\s\S]{16}/u, "16 characters or more. Lengthen it, or remove it to have one generated"),
  ),
  registryUser: matching(
    text,
    /^[A-Za-z0-9][\w.-]{0,63}$/,
    'up to 64 letters, digits, "_", "." or "-", such as forge',
  ).default("forge"),
  registryPassword: maskable(
    password.refine(
      (value) => [...value].length >= 8 && Buffer.byteLength(value) <= MAX_PASSWORD_BYTES,
      `must be from 8 characters to ${MAX_PASSWORD_BYTES} bytes. Change it, or remove it to have one generated.`,
    ),
  ),
  wallClockCapSeconds: wholeNumber(60, 1800).default(300),
  servers: nested,
  app: nested,
  tls: nested,
  dns: oneOf(["cloudflare", "manual"]).default("cloudflare"),
  vpn: nested,
  protect: boolean.default(false),
  expiresAt: moment,
  // Tools that read YAML 1.1 turn a bare `off` into false.
  enrollment: nested
    .transform((value): unknown => (value === false ? "off" : value))
    .pipe(oneOf(["off", "required"]))
    .default("off"),
};

/**
 * Checks a tenant, fills in its defaults and reads in the files that it names.
 * @throws InputError with every problem found.
 */
export function parseSpec(input: unknown, options: ParseOptions = {}): TenantSpec {
  const vet = (file: string): void => {
    options.onFile?.(file);
    if (options.confineTo !== undefined) requireWithin(options.confineTo, file);
  };
  const { folder = process.cwd(), env = process.env, files, accepted } = options;
  const reader = new Reader(folder, env, files, vet, accepted);
  const tenant = reader.section(TENANT, input, "");
  const { values } = tenant;
  tenant.require("name", "Give the customer's name, such as Acme Training, here or with --name.");
  tenant.require(
    "baseDomain",
    "Give the domain that tenants live under, such as ctfhive.us, here or with --base-domain.",
  );
  const year = new Date(values.expiresAt ?? Date.now()).getUTCFullYear();
  if (year < FIRST_YEAR && !accepted) {
    tenant.report("expiresAt", `is in the year ${year}. Write the year in full, as in 2030-06-30.`);
  }

  const draft = {
    ...values,
    slug: slugOf(tenant),
    adminEmail: values.adminEmail ?? `ops@${values.baseDomain}`,
    authorizedKey: readAuthorizedKeys(values.authorizedKey, reader, options.keyOptional ?? false),
    servers: readServers(values.servers, reader, options.onDefaults),
    app: readApp(values.app, reader),
    tls: readTls(values.tls, reader),
    vpn: { peers: readPeers(values.vpn, reader) },
  };
  checkTenant(draft, reader);
  if (reader.problems.length > 0) throw new InputError(reader.problems);

  // With no problem reported, no part of the draft is missing.
  return withoutUndefined({ ...draft, servers: draft.servers.map(({ path, ...server }) => server) }) as TenantSpec;
}

function slugOf(tenant: Section<typeof TENANT>): string | undefined {
  const { name } = tenant.values;
  const slug = tenant.has("slug") ? tenant.values.slug : name && slugify(name);
  if (slug === "") {
    tenant.report("name", "has no letter or digit to make a slug from. Set slug, such as acme.");
  } else if (slug && RESERVED_SLUGS.has(slug)) {
    const advice = `Set slug to another, such as ${slug}-team.`;
    if (tenant.has("slug")) tenant.report("slug", `"${slug}" is reserved. ${advice}`);
    else tenant.report("name", `gives the slug "${slug}", which is reserved. ${advice}`);
  }
  return slug || undefined;
}
