/** Finds out, before a server is ordered, whether its names can be served and can get their certificates. */
import { isIPv6 } from "node:net";
import { isDeepStrictEqual } from "node:util";
import type { Problem } from "../../core/errors";
import type { Environment } from "../../core/home";
import { siteNamesOf, wildcardOf } from "../../host/caddyfile";
import { ZEROSSL } from "../../spec/certificates";
import { type ChallengeDelegation, delegationOf } from "../../spec/delegation";
import { namesOf } from "../../spec/hostnames";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { type CaaRecord, caaIdentities, forbidding, isLetsEncrypt, ordersFor, relevantRecords } from "./caa";
import type { CloudflareApi, ZoneReply } from "./cloudflare";
import { caaLookup, isWithin, nameServersOf } from "./name-servers";
import { type AddressType, planRecords, recordsToAdd } from "./record-plan";
import { isServed } from "./zones";

/** What a spec asks of its domain. It holds no secret, so a preview of plain Pulumi knows it too. */
export interface DomainNeeds extends Pick<TenantSpec, "slug" | "baseDomain" | "dns"> {
  delegation?: ChallengeDelegation;
  tls: Pick<TenantSpec["tls"], "acmeDirectory" | "trustedCa">;
  /** The directory of `tls.fallback`. */
  fallback?: string;
  servers: { label: string; cloud?: string; names: string[]; types: AddressType[]; certificates: string[] }[];
}

export interface DomainCheck {
  wanted: DomainNeeds;
  /** What the tenant has already. */
  held?: DomainNeeds;
  allowReplace: readonly string[];
  /** Absent with `dns: manual`, unless a wildcard certificate needs the zone all the same. */
  api?: CloudflareApi;
  env: Environment;
  signal?: AbortSignal;
  /** For a spec from a pull request: no host that the spec chooses is contacted. */
  isUntrusted?: boolean;
}

function addressTypesOf({ ssh }: ServerSpec): AddressType[] {
  return ssh ? [isIPv6(ssh.host ?? "") ? "AAAA" : "A"] : ["A", "AAAA"];
}

export function domainNeedsOf(spec: TenantSpec): DomainNeeds {
  return {
    slug: spec.slug,
    delegation: delegationOf(spec),
    baseDomain: spec.baseDomain,
    dns: spec.dns,
    tls: { acmeDirectory: spec.tls.acmeDirectory, trustedCa: spec.tls.trustedCa },
    fallback: spec.tls.fallback?.acmeDirectory,
    servers: spec.servers.map((server) => ({
      label: server.label,
      cloud: server.ssh ? undefined : server.cloud,
      names: namesOf(spec, server),
      types: addressTypesOf(server),
      certificates: [...siteNamesOf(spec, server), wildcardOf(spec, server) ?? []].flat(),
    })),
  };
}

/** Only what is new is checked, so that a domain in trouble never keeps a running tenant from rotating a secret. */
function newNeeds({
  wanted,
  held,
  allowReplace,
}: DomainCheck): (Omit<DomainNeeds["servers"][0], "types"> & { isNew: boolean })[] {
  return wanted.servers.map(({ label, cloud, names, certificates }) => {
    const old = held?.servers.find((each) => isDeepStrictEqual([each.label, each.cloud], [label, cloud]));
    const kept = allowReplace.includes(label) ? undefined : old;
    const keepsCa = held?.tls.acmeDirectory === wanted.tls.acmeDirectory;
    return {
      label,
      isNew: !kept && cloud !== undefined,
      names: names.filter((name) => !(held?.dns === wanted.dns && kept?.names.includes(name))),
      certificates: certificates.filter((name) => !(keepsCa && kept?.certificates.includes(name))),
    };
  });
}

function nameServersFor({ name_servers = [], vanity_name_servers }: ZoneReply): string[] {
  return [...(vanity_name_servers ?? []), ...name_servers].map((host) => host.toLowerCase());
}

/** Why records that are written to the zone would never be served for these names. */
async function whyUnserved(
  api: CloudflareApi,
  zone: ZoneReply,
  names: readonly string[],
  env: Environment,
): Promise<string | undefined> {
  const ours = nameServersFor(zone);
  const delegate = `Set its name servers at its registrar to ${ours.join(" and ") || "those that Cloudflare shows"}`;
  if (zone.status !== "active") {
    return `Cloudflare's zone ${zone.name} is ${zone.status}, not active. ${delegate}, and wait until Cloudflare shows it as active.`;
  }
  if (!isServed(zone)) {
    return `Cloudflare's zone ${zone.name} is ${zone.type}, so its records are kept elsewhere. Give it a full setup, or use \`dns: manual\`.`;
  }
  // Cloudflare takes days to notice that a domain has left.
  const [listed, delegations] = await Promise.all([nameServersOf(zone.name, env), api.delegations(zone)]);
  if (listed.length > 0 && ours.length > 0 && !listed.some((host) => ours.includes(host))) {
    return `${zone.name} is delegated to ${listed.join(" and ")}, not to Cloudflare's zone. ${delegate}, or use \`dns: manual\`.`;
  }
  const cut = delegations.find((record) => names.some((name) => isWithin(name, record.name)));
  return (
    cut &&
    `${cut.name} is delegated to ${cut.content} by an NS record in the zone ${zone.name}, so the tenant's records there would not be served. ` +
      "Delete its NS records, give the token the zone that they point to if that is at Cloudflare, or use `dns: manual`."
  );
}

const shown = ({ isCritical, tag, value }: CaaRecord): string =>
  `${isCritical ? 128 : 0} ${tag} ${JSON.stringify(value)}`;

/** A second CA that the records forbid would fail just when it is needed. */
async function caaProblems(check: DomainCheck, zone: ZoneReply | undefined): Promise<Problem[]> {
  const atSecond = (needs: DomainNeeds): DomainNeeds => ({
    ...needs,
    tls: { ...needs.tls, acmeDirectory: needs.fallback ?? "" },
  });
  const second = { ...check, wanted: atSecond(check.wanted), held: check.held && atSecond(check.held) };
  return [
    ...(await caaProblemsAt("tls.acmeDirectory", check, zone)),
    ...(check.wanted.fallback ? await caaProblemsAt("tls.fallback", second, zone) : []),
  ];
}

/** Asked of DNS, since Cloudflare serves CAA records of its own that its API does not list. */
async function caaProblemsAt(key: string, check: DomainCheck, zone: ZoneReply | undefined): Promise<Problem[]> {
  const { wanted, held, env, signal } = check;
  const { acmeDirectory } = wanted.tls;
  const orders = newNeeds(check).flatMap(({ label, certificates, isNew }) => {
    const all = wanted.servers.find((server) => server.label === label)?.certificates;
    return ordersFor(
      certificates,
      all?.find((name) => name.startsWith("*.")),
      isNew,
    );
  });
  const isKnownCa =
    isLetsEncrypt(acmeDirectory) ||
    [ZEROSSL, held?.tls.acmeDirectory, env.HIVEFORGE_ACME_DIRECTORY].includes(acmeDirectory);
  if (orders.length === 0 || (check.isUntrusted && !(zone && isKnownCa))) return [];

  const lookup = await caaLookup(wanted.baseDomain, env, zone && { zone: zone.name, hosts: nameServersFor(zone) });
  const problems = new Map<string, Problem>();
  let identities: string[] | undefined;
  for (const order of orders) {
    const found = await relevantRecords(order.name, lookup);
    if (!found) continue;
    identities ??= await caaIdentities(wanted.tls, signal);
    const [identity] = identities;
    const against = identity ? forbidding(found.records, identities, order) : [];
    const tag = against[0]?.tag;
    if (!tag || problems.has(`${found.at} ${tag}`)) continue;
    const fix = ["issue", "issuewild"].includes(tag)
      ? `Add the CAA record \`0 ${tag} "${identity}"\` to ${found.at}, or set ${key} to a CA that they allow.`
      : "A CA must refuse a critical tag that it does not know: delete that record, or set its flags to 0.";
    const message = `The CAA records of ${found.at} (${against.map(shown).join(", ")}) forbid ${identity} to issue a certificate for ${order.name}. ${fix}`;
    problems.set(`${found.at} ${tag}`, { path: "baseDomain", message });
  }
  return [...problems.values()];
}

/** Only where the tenant's records change. Those that an edit gives up are deleted last, so they make no room for it. */
async function quotaProblems({ api, wanted, held }: DomainCheck): Promise<Problem[]> {
  const [planned = [], before] = [wanted, held].map((needs) =>
    needs?.dns === "cloudflare"
      ? needs.servers.flatMap(({ names, types }) => planRecords(names, types, needs.delegation))
      : [],
  );
  const zone = planned.length > 0 && !isDeepStrictEqual(planned, before) && (await api?.zoneOf(wanted.baseDomain));
  if (!api || !zone) return [];
  const usage = await api.usage(zone.id);
  if (!usage || usage.used + planned.length <= usage.quota) return [];
  const needed = recordsToAdd(planned, await api.recordsUnder(zone.id, wanted)).length;
  if (needed === 0 || usage.used + needed <= usage.quota) return [];
  const message =
    `Cloudflare's zone ${zone.name} is full: it holds ${usage.used} of the ${usage.quota} records that its plan allows, and this ` +
    `needs ${needed} more. Delete records that are not needed (\`hiveforge sweep\` finds those of lost tenants), raise the ` +
    "zone's plan, or set a baseDomain in another zone.";
  return [{ path: "baseDomain", message }];
}

/** If this machine gets no answer from DNS, nothing is reported here. The `tls` phase finds any problem later. */
async function nameProblems(check: DomainCheck): Promise<Problem[]> {
  const { api, wanted, env } = check;
  const names = newNeeds(check).flatMap((server) => [...server.names, ...server.certificates]);
  if (names.length === 0 && (!wanted.fallback || wanted.fallback === check.held?.fallback)) return [];
  const zone = await api?.zoneOf(wanted.baseDomain);
  const message = api && zone && (await whyUnserved(api, zone, names, env));
  return message ? [{ path: "baseDomain", message }] : caaProblems(check, zone);
}

export async function domainProblems(check: DomainCheck): Promise<Problem[]> {
  return [...(await nameProblems(check)), ...(await quotaProblems(check))];
}
