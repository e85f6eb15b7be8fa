import type { Command } from "commander";
import type { AuditSummary } from "../../automation/logs";
import type { TenantResult } from "../../automation/types";
import { aboutLab, mustEnterLab, rerunInLab } from "../in-lab";
import { type LabFlag, jsonOption, labOption, tenantArgument } from "../options";
import { type Line, type Span, bold, dim, red, table } from "../output/text";
import { readTenant, readingOptions } from "../read-tenant";
import { type Place, nextSteps } from "../report/advice";
import { factLines, failureLines, leftoverLines, recordLines, stands, statusWord } from "../report/tenant";
import { EXIT, type Session } from "../session";

export function define(command: Command, session: Session): void {
  command
    .description("Show one tenant, or list them all.")
    .addArgument(tenantArgument("[tenant]"))
    .option("--inventory", "print an Ansible inventory of the onboarded servers")
    .addOption(labOption())
    .addOption(jsonOption())
    .action(async (slug: string | undefined, flags: LabFlag & { inventory?: boolean }) => {
      if (mustEnterLab(session, flags)) return rerunInLab(session);
      if (flags.inventory) return showInventory(session, slug);
      const place = { lab: aboutLab(session, flags) };
      const shown = slug === undefined ? await showAll(session, place) : [await showOne(session, slug, place)];
      if (shown.some(({ leftovers }) => leftovers.length > 0)) session.exitCode = EXIT.leftovers;
    });
}

async function showOne(session: Session, slug: string, place: Place): Promise<TenantResult> {
  const { tenantStatus } = await import("../../automation/status.js");
  const { noSuchTenant } = await import("../../automation/session.js");
  const tenant = await readTenant(session, slug, async (options) => {
    const found = await tenantStatus(slug, options);
    if (found.status === "PENDING") throw noSuchTenant(slug, found.warnings[0]);
    return found;
  });
  for (const message of tenant.warnings) session.err.warn(message);
  session.report(tenant, [
    [bold(slug), tenant.name ? ` (${tenant.name})` : "", " is ", statusWord(tenant.status)],
    ...failureLines(tenant.error),
    ...leftoverLines(tenant),
    ...factLines(tenant, { real: stands(tenant) }),
    ...recordLines(tenant),
    ...nextSteps(tenant, place),
  ]);
  return tenant;
}

async function showAll(session: Session, { lab }: Place): Promise<TenantResult[]> {
  const { listTenants } = await import("../../automation/status.js");
  const tenants = await listTenants(readingOptions(session));
  for (const { slug, audit, error } of tenants) {
    if (audit.verdict === "unverified") session.err.warn(`${slug} cannot be read. ${error?.message}`);
  }
  const none = `There are no tenants. \`hiveforge up FILE${lab ? " --lab" : ""}\` creates one.`;
  session.report(tenants, tenants.length > 0 ? overview(tenants) : [none]);
  return tenants;
}

async function showInventory(session: Session, tenant: string | undefined): Promise<void> {
  const { ansibleInventory } = await import("../../automation/operations/ansible.js");
  const { inventoryYaml } = await import("../../automation/operations/ansible-format.js");
  const inventory = await (tenant === undefined
    ? ansibleInventory(readingOptions(session))
    : readTenant(session, tenant, (options) => ansibleInventory({ ...options, tenant })));
  if (session.json) session.out.json(inventory);
  else session.out.document(inventoryYaml(inventory));
}

function verdictWord({ ok, verdict, detail }: AuditSummary): Span {
  if (!ok) return red(verdict);
  return verdict === "intact" && detail ? "intact, held against no stack" : verdict;
}

function overview(tenants: readonly TenantResult[]): Line[] {
  const rows = tenants.map((tenant) => [
    bold(tenant.slug),
    statusWord(tenant.status),
    String(stands(tenant) ? tenant.servers.length : 0),
    verdictWord(tenant.audit),
    (stands(tenant) && tenant.url) || "",
  ]);
  return [
    ...table([["TENANT", "STATUS", "SERVERS", "AUDIT", "URL"].map(dim), ...rows], ""),
    ...leftoverLines({ leftovers: tenants.flatMap(({ leftovers }) => leftovers) }),
  ];
}
