/** Customers' own domains, at which the app answers besides `SLUG.BASE`. */
import { isIP } from "node:net";
import { domainToASCII, domainToUnicode } from "node:url";
import { refuse, repeats } from "../core/data";
import { hostName, text } from "./fields";
import { whyNotPublic } from "./public-names";
import type { Reader } from "./reader";
import { runs, type Role } from "./roles";

export const MAX_DOMAINS = 20;
/** Caddy puts the name into those of its files, which end at 255 bytes. */
const MAX_LENGTH = 230;
/** Let's Encrypt issues no certificate for a name with more. */
const MAX_LABELS = 10;
const EXAMPLE = "such as ctf.customer.example";

/** The name as DNS holds it: in lower case and punycode, with no dot at its end. */
const customerDomain = text.transform((typed) => {
  if (isIP(typed.replace(/^\[(.*)\]$/, "$1"))) refuse(`is an IP address. Give a name, ${EXAMPLE}.`);
  if (/[/:?#\\]/.test(typed))
    refuse(`must be the name alone, ${EXAMPLE}. Leave out "https://", the port and the path.`);
  if (typed.includes("*")) refuse("cannot be a wildcard. List each name.");
  if (/[\s,]/.test(typed)) refuse("holds a space or a comma. Give each domain as an item of its own.");
  // The conversion would decode a percent sign.
  const name = /[%@]/.test(typed) ? undefined : hostName(domainToASCII(typed));
  const labels = name?.split(".") ?? [];
  if (!name || labels.length < 2 || labels.some(isReserved)) return refuse(`must be a domain, ${EXAMPLE}.`);
  if (name.length > MAX_LENGTH || labels.length > MAX_LABELS) {
    refuse(`is over the limit of ${MAX_LENGTH} characters or ${MAX_LABELS} labels. Use a shorter name.`);
  }
  return name;
});

/** Two hyphens in third and fourth place are for punycode alone. */
function isReserved(label: string): boolean {
  return /^..--/.test(label) && !/[^ -~]/.test(domainToUnicode(label));
}

/** Undefined for none, so that the spec of a tenant without domains is stored as it always was. */
export function readDomains(input: unknown, reader: Reader): string[] | undefined {
  const items = reader.items(typeof input === "string" ? [input] : input, "domains", MAX_DOMAINS);
  const read = items.map(([item, path]) => ({ path, name: reader.read(customerDomain, item ?? "", path) }));
  for (const [repeat, first] of repeats(read, ({ name }) => name)) {
    reader.report(repeat.path, `is the same name as ${first.path}. Keep one.`);
  }
  for (const { path, name } of reader.isAccepted ? [] : read) {
    const why = name && whyNotPublic(name);
    if (why) reader.report(path, why);
  }
  return read.length > 0 ? read.map(({ name }) => name ?? "") : undefined;
}

interface Draft {
  slug?: string;
  baseDomain?: string;
  domains?: string[];
  siteUrlFromDomain?: boolean;
  servers: readonly { role?: Role }[];
}

export function checkDomains({ slug, baseDomain, domains, siteUrlFromDomain, servers }: Draft, reader: Reader): void {
  if (siteUrlFromDomain && !domains) reader.report("siteUrlFromDomain", "needs domains. List one, or remove this.");
  if (!domains) return;
  if (servers.length > 0 && servers.every(({ role }) => role && !runs(role, "app"))) {
    reader.report("domains", "needs a server that runs the app. Add one, or remove this.");
  }
  const own = `${slug}.${baseDomain}`;
  domains.forEach((name, index) => {
    if (!`.${name}`.endsWith(`.${own}`)) return;
    reader.report(`domains[${index}]`, `is at or under ${own}, which the tenant has already. Remove it.`);
  });
}
