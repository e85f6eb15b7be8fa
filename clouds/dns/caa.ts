/** Whether CAA records let a CA issue for a name, by RFC 8659 and RFC 8657. */
import { get } from "node:https";
import { json } from "node:stream/consumers";
import { rootCertificates } from "node:tls";
import { LETS_ENCRYPT } from "../../spec/certificates";
import type { TlsSpec } from "../../spec/types";

export interface CaaRecord {
  isCritical: boolean;
  /** In lower case. */
  tag: string;
  value: string;
}

/** The records at exactly this name, or undefined if DNS gave no answer. */
export type CaaLookup = (name: string) => Promise<CaaRecord[] | undefined>;

export interface CertificateOrder {
  name: string;
  /** Proved by DNS-01, as the names of the wildcard's certificate are. */
  isByDns: boolean;
  /** A server that is yet to be created makes an ACME account of its own, which no record can name already. */
  hasNewAccount: boolean;
}

const KNOWN_TAGS = ["issue", "issuewild", "iodef", "issuemail", "issuevmc", "contactemail", "contactphone"];
const DIRECTORY_TIMEOUT_MS = 10_000;

/** The records that decide for a name: those of the nearest name, going up, that has any. */
export async function relevantRecords(
  name: string,
  lookup: CaaLookup,
): Promise<{ at: string; records: CaaRecord[] } | undefined> {
  const labels = name.replace(/^\*\./, "").split(".");
  for (const at of labels.map((_, index) => labels.slice(index).join("."))) {
    const records = await lookup(at);
    // The records that could not be read might allow what those further up forbid.
    if (!records) return undefined;
    if (records.length > 0) return { at, records };
  }
  return undefined;
}

function allows(value: string, identities: readonly string[], { isByDns, hasNewAccount }: CertificateOrder): boolean {
  const [issuer = "", ...rest] = value.split(";").map((part) => part.trim().toLowerCase());
  const parameters = new Map(rest.map((part) => part.split(/\s*=\s*/, 2) as [string, string | undefined]));
  const methods = parameters.get("validationmethods")?.split(",");
  const ours = isByDns ? ["dns-01"] : ["http-01", "tls-alpn-01"];
  return (
    identities.includes(issuer) &&
    !(hasNewAccount && parameters.has("accounturi")) &&
    (!methods || methods.some((method) => ours.includes(method)))
  );
}

/** The records that forbid this order. None do if it is allowed. */
export function forbidding(
  records: readonly CaaRecord[],
  identities: readonly string[],
  order: CertificateOrder,
): CaaRecord[] {
  const unknown = records.filter(({ isCritical, tag }) => isCritical && !KNOWN_TAGS.includes(tag));
  if (unknown.length > 0) return unknown;
  const tagged = (wanted: string): CaaRecord[] => records.filter(({ tag }) => tag === wanted);
  const forWildcards = order.name.startsWith("*.") ? tagged("issuewild") : [];
  const deciding = forWildcards.length > 0 ? forWildcards : tagged("issue");
  return deciding.some(({ value }) => allows(value, identities, order)) ? [] : deciding;
}

/** The orders that give a server's `names` their certificates, if it is to have `wildcard`. */
export function ordersFor(
  names: readonly string[],
  wildcard: string | undefined,
  hasNewAccount: boolean,
): CertificateOrder[] {
  const domain = wildcard?.slice("*.".length);
  const own = names.filter((name) => name !== domain && name.replace(/^[^.]+/, "*") !== wildcard);
  const together = wildcard && domain && own.length < names.length ? [wildcard, domain] : [];
  return [...together, ...own].map((name) => ({ name, isByDns: together.includes(name), hasNewAccount }));
}

export function isLetsEncrypt(acmeDirectory: string): boolean {
  return Object.values<string>(LETS_ENCRYPT).includes(acmeDirectory);
}

/** The names by which CAA records know a CA. None if its directory names none, as a private CA's, or cannot be read. */
export async function caaIdentities(
  { acmeDirectory, trustedCa }: Pick<TlsSpec, "acmeDirectory" | "trustedCa">,
  signal?: AbortSignal,
): Promise<string[]> {
  if (isLetsEncrypt(acmeDirectory)) return ["letsencrypt.org"];
  const ca = trustedCa === undefined ? undefined : [...rootCertificates, trustedCa];
  const directory = await new Promise<unknown>((resolve, reject) => {
    const request = get(acmeDirectory, { ca, agent: false, signal, timeout: DIRECTORY_TIMEOUT_MS }, (response) =>
      resolve(json(response)),
    );
    request.on("error", reject).on("timeout", () => request.destroy());
  }).catch(() => undefined);
  const named = (directory as { meta?: { caaIdentities?: unknown } } | undefined)?.meta?.caaIdentities;
  return Array.isArray(named) ? named.map((identity) => `${identity}`.toLowerCase()) : [];
}
