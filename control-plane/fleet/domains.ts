/** Customers' own domains. A run checks the claim against the stacks; this answers a request at once, before there is one. */
import { possibleZones } from "../../clouds/dns/name-servers";
import type { Sql } from "../../database/sql";
import { domainRecordsOf } from "../../host/domain-records";
import { type Claim, addedDomains, claimProblems } from "../../spec/domain-claims";
import { type DomainResult, askDomains } from "../../tenants/domains";
import { HttpError } from "../http-error";
import type { Plane } from "../plane";
import { type TenantRow, requireTenant, storedSpec } from "./rows";
import { reportOf } from "./status";

/**
 * A tenant has the domains that it wants and, until that run has passed, those that it had. The lock lasts until the
 * transaction has stored this spec.
 * @throws HttpError 409 if another tenant has one that the spec adds.
 */
export async function refuseTakenDomains(tx: Sql, wanted: Claim, held?: Claim): Promise<void> {
  const added = addedDomains(wanted, held);
  if (added.length === 0) return;
  await tx.query("SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || ' plane domains', 0))");
  const urls = added.flatMap(possibleZones).map((name) => `https://${name}`);
  const { rows } = await tx.query<Pick<TenantRow, "slug" | "url" | "domains" | "outline">>(
    `SELECT slug, url, domains, outline FROM plane_tenants WHERE outcome <> 'DESTROYED'
       AND (domains && $1::text[] OR url = ANY($2::text[]) OR (outline->'domains')::jsonb ?| $1::text[])`,
    [added, urls],
  );
  const others = rows.map(({ slug, url, domains, outline }) => ({
    slug,
    baseDomain: url?.slice(`https://${slug}.`.length) ?? "",
    domains: [...domains, ...(outline?.domains ?? [])],
  }));
  const problems = claimProblems(wanted, { ...wanted, domains: held?.domains }, others);
  if (problems.length > 0) throw new HttpError(409, problems.map(({ message }) => message).join(" "));
}

/** Those of the wanted spec. The ones that a run has set up are asked about at their server, now. */
export async function domainsOf(plane: Plane, slug: string): Promise<DomainResult[]> {
  const row = await requireTenant(plane.db, slug);
  const spec = row.outcome === "DESTROYED" ? undefined : storedSpec(plane, row);
  if (!spec?.domains) return [];
  const { domains: reported = [] } = row.outcome === "ROLLED_BACK" ? {} : await reportOf(plane.db, slug);
  const domains = domainRecordsOf(spec, []).map(
    (planned): DomainResult =>
      reported.find(({ name }) => name === planned.name) ?? {
        ...planned,
        state: "unknown",
        reason: "No run has set it up yet.",
      },
  );
  return plane.target.mode === "dry-run" ? domains : askDomains(domains);
}
