/** Which tenant a name belongs to. A tenant has its `domains`, its `SLUG.BASE` and every name under that. */
import type { Problem } from "../core/errors";
import { domainOf, shownDomain } from "./hostnames";

export interface Claim {
  slug: string;
  baseDomain: string;
  domains?: string[];
}

const covers = (tenant: Claim, name: string): boolean => `.${name}`.endsWith(`.${domainOf(tenant)}`);

export function addedDomains(wanted: Claim, held: Claim | undefined): string[] {
  return (wanted.domains ?? []).filter((name) => !held?.domains?.includes(name));
}

export function claimsMore(wanted: Claim, held: Claim | undefined): boolean {
  return held?.baseDomain !== wanted.baseDomain || addedDomains(wanted, held).length > 0;
}

/** The domains of one tenant's file that another file has too. */
export function clashesInFiles(wanted: Claim, files: readonly (Claim & { file: string })[]): Problem[] {
  return claimProblems(wanted, { slug: wanted.slug, baseDomain: wanted.baseDomain }, files);
}

/** Only what is new is refused, so that a clash never keeps a running tenant from another edit. */
export function claimProblems(
  wanted: Claim,
  held: Claim | undefined,
  tenants: readonly (Claim & { file?: string })[],
): Problem[] {
  const others = tenants.filter(({ slug }) => slug !== wanted.slug);
  const taken = addedDomains(wanted, held).flatMap((name): Problem[] => {
    const other = others.find((each) => each.domains?.includes(name) || covers(each, name));
    if (!other) return [];
    const way = other.file
      ? `, in ${other.file}. Keep it in one of the two files.`
      : ". Remove it from that tenant first, and let that run end.";
    const message = covers(other, name)
      ? `is at or under ${domainOf(other)}, which is the tenant ${other.slug}'s. Use another name.`
      : `is a domain of the tenant ${other.slug}${way}`;
    return [{ path: `domains[${wanted.domains?.indexOf(name)}]`, message: `${shownDomain(name)} ${message}` }];
  });
  const covered = (held?.baseDomain === wanted.baseDomain ? [] : others).flatMap(({ slug, domains = [] }) =>
    domains
      .filter((name) => covers(wanted, name))
      .map((name) => ({
        path: "slug",
        message: `${domainOf(wanted)} would take ${shownDomain(name)} from the tenant ${slug}. Set another slug, or remove that domain.`,
      })),
  );
  return [...taken, ...covered];
}
