import type { Command } from "commander";
import type { AuditSummary } from "../../audit/summary";
import { unfinishedMove } from "../../spec/move";
import type { TenantResult } from "../../tenants/types";
import { readTenant, readingOptions } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import { EXIT, type Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { type Line, type Span, bold, listing, red } from "../output/text";
import { nextSteps } from "../report/advice";
import { domainLines, waitingLines } from "../report/domains";
import { spareCostLines } from "../report/spares";
import {
  factLines,
  failureLines,
  leavesBilled,
  leftoverLines,
  recordLines,
  hasServers,
  statusWord,
} from "../report/tenant";

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command, "[tenant]")
    .description("Show one tenant, or list them all.")
    .option("--inventory", "print an Ansible inventory of the onboarded servers")
    .action(async (slug: string | undefined, flags: { inventory?: boolean }) => {
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      if (flags.inventory) return showInventory(invocation, slug);
      const shown = slug === undefined ? await showAll(invocation) : [await showOne(invocation, slug)];
      if (shown.some(leavesBilled)) invocation.exitCode = EXIT.leftovers;
    });
}

async function showOne(invocation: Invocation, slug: string): Promise<TenantResult> {
  const { tenantStatus } = await import("../../tenants/status.js");
  const { noSuchTenant } = await import("../../tenants/shared/session.js");
  const tenant = await readTenant(invocation, slug, async (options) => {
    const found = await tenantStatus(slug, options);
    if (found.status === "PENDING") throw noSuchTenant(slug, found.warnings[0]);
    return found;
  });
  for (const message of tenant.warnings) invocation.err.warn(message);
  invocation.report(tenant, [
    [bold(slug), tenant.name && tenant.name !== slug ? ` (${tenant.name})` : "", " is ", statusWord(tenant.status)],
    ...failureLines(tenant.error),
    ...leftoverLines(tenant),
    ...factLines(tenant, { real: hasServers(tenant) }),
    ...recordLines(tenant),
    ...domainLines(tenant),
    ...nextSteps(tenant, invocation),
  ]);
  return tenant;
}

async function showAll(invocation: Invocation): Promise<TenantResult[]> {
  const { listTenants } = await import("../../tenants/status.js");
  const tenants = await listTenants(readingOptions(invocation));
  for (const { slug, status, audit, error, warnings } of tenants) {
    if (audit.verdict === "unverified") invocation.err.warn(`${slug} cannot be read. ${error?.message}`);
    if (status === "PENDING" && warnings[0]) invocation.err.warn(`${slug}: ${warnings[0]}`);
  }
  const none = `There are no tenants. \`hiveforge up FILE${invocation.lab ? " --lab" : ""}\` creates one.`;
  const { listSpares } = await import("../../tenants/spares/list.js");
  const spares = invocation.json ? [] : spareCostLines(await listSpares(readingOptions(invocation)));
  invocation.report(tenants, [...overview(tenants, none), ...spares.flatMap((line) => ["", line])]);
  return tenants;
}

async function showInventory(invocation: Invocation, tenant: string | undefined): Promise<void> {
  const { ansibleInventory } = await import("../../tenants/ansible/inventory.js");
  const { inventoryYaml } = await import("../../tenants/ansible/format.js");
  const inventory = await (tenant === undefined
    ? ansibleInventory(readingOptions(invocation))
    : readTenant(invocation, tenant, (options) => ansibleInventory({ ...options, tenant })));
  if (invocation.json) invocation.out.json(inventory);
  else invocation.out.document(inventoryYaml(inventory));
}

function verdictWord({ ok, verdict, detail }: AuditSummary): Span {
  if (!ok) return red(verdict);
  return verdict === "intact" && detail ? "intact, no stack to compare with" : verdict;
}

function overview(tenants: readonly TenantResult[], none: string): Line[] {
  const rows = tenants.map((tenant) => [
    bold(tenant.slug),
    statusWord(tenant.status),
    String(hasServers(tenant) ? tenant.servers.length + (tenant.move?.extraInstances.length ?? 0) : 0),
    verdictWord(tenant.audit),
    (hasServers(tenant) && tenant.url) || "",
  ]);
  return [
    ...listing(["TENANT", "STATUS", "SERVERS", "AUDIT", "URL"], rows, none),
    ...tenants.flatMap(({ slug, domains }) => waitingLines(slug, domains)),
    ...tenants.flatMap(({ slug, move, status }) => (move && status !== "RUNNING" ? unfinishedMove(slug, move) : [])),
    ...leftoverLines({ leftovers: tenants.flatMap(({ leftovers }) => leftovers) }),
  ];
}
