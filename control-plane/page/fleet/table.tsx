import type { VNode } from "preact";
import type { TenantSummary } from "../../views";
import { inPageTerms } from "../data/page-terms";
import { tenantLink } from "../data/route";
import { jobText } from "../format";
import { Address, Ago, Cost, Expiry, Flags, LastBackup, SiteHealth, StatusBadge } from "../parts/facts";

function Row({ tenant }: { tenant: TenantSummary }): VNode {
  const { slug, name, tier, status, job, error } = tenant;
  const remark = job ? jobText(job) : error && inPageTerms(error.message);
  return (
    <tr>
      <th scope="row">
        <a class="name" href={tenantLink(slug)}>
          <bdi>{name}</bdi>
        </a>
        <small>
          {slug} · {tier}
        </small>
      </th>
      <td class="state">
        <div class="badges">
          <StatusBadge status={status} />
          <Flags tenant={tenant} />
        </div>
        {remark && <small title={remark}>{remark}</small>}
      </td>
      <td class="address">
        <Address tenant={tenant} />
      </td>
      <td data-label="Health">
        <SiteHealth tenant={tenant} />
      </td>
      <td data-label="Last backup">
        <LastBackup tenant={tenant} />
      </td>
      <td class="number" data-label="Monthly">
        <Cost tenant={tenant} />
      </td>
      <td data-label="Expires">
        <Expiry tenant={tenant} />
      </td>
      <td class="muted" data-label="Updated">
        <Ago time={tenant.updatedAt} />
      </td>
    </tr>
  );
}

export function FleetTable({ tenants }: { tenants: TenantSummary[] }): VNode {
  return (
    <table class="rows fleet" aria-label="Tenants">
      <thead>
        <tr>
          {["Tenant", "Status", "URL", "Health", "Last backup", "Monthly", "Expires", "Updated"].map((title) => (
            <th key={title} scope="col" class={title === "Monthly" ? "number" : undefined}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {tenants.map((tenant) => (
          <Row key={tenant.slug} tenant={tenant} />
        ))}
      </tbody>
    </table>
  );
}
