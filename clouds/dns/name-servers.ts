import { Resolver } from "node:dns/promises";
import { BlockList, isIPv6 } from "node:net";
import { InputError, hasCode } from "../../core/errors";
import type { Environment } from "../../core/home";
import { poll } from "../../core/retry";
import type { CaaLookup, CaaRecord } from "./caa";
import type { DnsRecord } from "../../spec/dns-record";

/** A recursive resolver to ask in place of the system's, which may show an internal view of the domain. */
const RESOLVER_VARIABLE = "HIVEFORGE_RESOLVER";

const POLL_MS = 500;
/** Rounds without a single answer, after which this network is taken to block DNS to anywhere but its resolver. */
const SILENT_ROUNDS = 3;

/** A domain and those above it, down to two labels: the zones that it may lie in. */
export function possibleZones(domain: string): string[] {
  const labels = domain.split(".");
  return labels.slice(0, -1).map((_, index) => labels.slice(index).join("."));
}

function resolverAt(address?: string): Resolver {
  const resolver = new Resolver({ timeout: 2000, tries: 1 });
  if (address) resolver.setServers([address]);
  return resolver;
}

export function isWithin(name: string, zone: string): boolean {
  return name === zone || name.endsWith(`.${zone}`);
}

function recursiveResolver(env: Environment): Resolver {
  try {
    return resolverAt(env[RESOLVER_VARIABLE]?.trim());
  } catch {
    throw InputError.at(RESOLVER_VARIABLE, "must be a resolver's IP address, with or without a port, such as 1.1.1.1.");
  }
}

/** None if the name is no zone, or if DNS gave no answer. */
export async function nameServersOf(zone: string, env: Environment): Promise<string[]> {
  const hosts = await recursiveResolver(env)
    .resolveNs(zone)
    .catch(() => []);
  return hosts.map((host) => host.toLowerCase()).sort();
}

interface Delegation {
  zone: string;
  hosts: string[];
}

/** Asks the recursive resolver only about the base domain and above, so that it caches no miss for a tenant's name. */
async function delegationOf(baseDomain: string, env: Environment): Promise<Delegation | undefined> {
  for (const zone of possibleZones(baseDomain)) {
    const hosts = await nameServersOf(zone, env);
    if (hosts.length > 0) return { zone, hosts };
  }
  return undefined;
}

async function authoritiesOf(delegation: Delegation | undefined, env: Environment): Promise<Resolver[]> {
  const recursive = recursiveResolver(env);
  const addresses = await Promise.all(
    (delegation?.hosts ?? []).map((host) => recursive.resolve4(host).catch(() => [])),
  );
  return addresses.flatMap((each) => each.slice(0, 1)).map(resolverAt);
}

async function askCaa(resolver: Resolver, name: string): Promise<CaaRecord[] | "no name" | undefined> {
  try {
    return (await resolver.resolveCaa(name)).flatMap(({ critical, ...properties }) =>
      Object.entries(properties)
        .filter(([tag, value]) => !(tag === "type" && value === "CAA"))
        .map(([tag, value]) => ({ isCritical: (critical & 128) !== 0, tag: tag.toLowerCase(), value: `${value}` })),
    );
  } catch (error) {
    if (hasCode(error, "ENOTFOUND")) return "no name";
    return hasCode(error, "ENODATA") ? [] : undefined;
  }
}

/** Asks the zone's own servers first: they already have a record that was just corrected, and cache no misses. */
export async function caaLookup(baseDomain: string, env: Environment, known?: Delegation): Promise<CaaLookup> {
  const delegation = known ?? (await delegationOf(baseDomain, env));
  const authorities = await authoritiesOf(delegation, env);
  const find: CaaLookup = async (name) => {
    while (authorities[0] && delegation && isWithin(name, delegation.zone)) {
      const answer = await askCaa(authorities[0], name);
      if (answer === "no name") return [];
      if (answer?.length) return answer;
      // The name exists, and may be an alias or a delegation, which only a recursive resolver follows.
      if (answer) break;
      authorities.shift();
    }
    const answer = await askCaa(recursiveResolver(env), name);
    return answer === "no name" ? [] : answer;
  };
  const asked = new Map<string, ReturnType<CaaLookup>>();
  return (name) => {
    const answer = asked.get(name) ?? find(name);
    asked.set(name, answer);
    return answer;
  };
}

async function ask(
  authority: Resolver,
  record: DnsRecord,
  isProxied: boolean,
): Promise<"served" | "missing" | "silent"> {
  const name = record.name.replace("*", "hiveforge-wildcard");
  const family = isIPv6(record.content) ? "ipv6" : "ipv4";
  // A BlockList compares addresses, however they are spelled.
  const wanted = new BlockList();
  wanted.addAddress(record.content, family);
  try {
    const answers = await (record.type === "A" ? authority.resolve4(name) : authority.resolve6(name));
    return answers.some((answer) => isProxied || wanted.check(answer, family)) ? "served" : "missing";
  } catch (error) {
    return hasCode(error, "ENOTFOUND", "ENODATA") ? "missing" : "silent";
  }
}

export interface DnsWait {
  /** What was still not served when the time ran out. */
  missing: DnsRecord[];
  /** False if no authoritative server could be asked at all. */
  asked: boolean;
}

/** Waits until every authoritative server of the zone that answers at all serves the address records among these. */
export async function waitForRecords(
  baseDomain: string,
  wanted: readonly DnsRecord[],
  hasTime: () => boolean,
  env: Environment = process.env,
): Promise<DnsWait> {
  // An NS record is served as a referral, which Node.js's resolver does not show.
  const records = wanted.filter(({ type }) => type !== "NS");
  // Cloudflare proxies all of a name's addresses if it proxies one.
  const isProxied = ({ name }: DnsRecord): boolean => records.some((each) => each.name === name && each.proxied);
  let authorities: Resolver[] = [];
  let silentRounds = 0;
  const round = async (): Promise<DnsWait | false> => {
    if (authorities.length === 0) authorities = await authoritiesOf(await delegationOf(baseDomain, env), env);
    const answers = await Promise.all(
      records.map((record) => Promise.all(authorities.map((each) => ask(each, record, isProxied(record))))),
    );
    if (answers.flat().every((answer) => answer === "silent"))
      return ++silentRounds === SILENT_ROUNDS && { missing: [], asked: false };
    silentRounds = 0;
    const missing = records.filter(
      (_, index) => answers[index]?.includes("missing") || !answers[index]?.includes("served"),
    );
    return (missing.length === 0 || !hasTime()) && { missing, asked: true };
  };
  return poll(round, { delayMs: POLL_MS });
}

export interface Answer {
  address: string;
  ttl: number;
}

/** A BlockList compares addresses, however they are spelled. */
export function among(answers: readonly Answer[], addresses: readonly string[]): Answer[] {
  const familyOf = (address: string): "ipv4" | "ipv6" => (isIPv6(address) ? "ipv6" : "ipv4");
  const list = new BlockList();
  for (const address of addresses) list.addAddress(address, familyOf(address));
  return answers.filter(({ address }) => list.check(address, familyOf(address)));
}

/** Undefined if the resolver gives no answer. */
async function addressesAt(resolver: Resolver, name: string): Promise<Answer[] | undefined> {
  const asking = [resolver.resolve4(name, { ttl: true }), resolver.resolve6(name, { ttl: true })];
  const none = (error: unknown): [] | undefined => (hasCode(error, "ENOTFOUND", "ENODATA") ? [] : undefined);
  const [ipv4, ipv6] = await Promise.all(asking.map((each) => each.catch(none)));
  return ipv4 && ipv6 && [...ipv4, ...ipv6];
}

/**
 * Every address that a name server of `domain` gives for a name at or under it. The recursive resolver is asked only if
 * none of them answers. Undefined if it does not either.
 */
export async function servedAddresses(domain: string, name: string, env: Environment): Promise<Answer[] | undefined> {
  const asked = name.replace("*", "hiveforge-wildcard");
  const authorities = await authoritiesOf(await delegationOf(domain, env), env);
  const answers = await Promise.all(authorities.map((each) => addressesAt(each, asked)));
  return answers.some(Boolean) ? answers.flatMap((each) => each ?? []) : addressesAt(recursiveResolver(env), asked);
}

export function describeRecords(records: readonly DnsRecord[]): string {
  return records.map(({ name, type, content }) => `  ${name}  ${type}  ${content}`).join("\n");
}
