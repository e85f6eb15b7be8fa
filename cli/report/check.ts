import type { CheckResult, CheckedServer } from "../../tenants/check";
import type { FleetCheck, TenantCheck } from "../../tenants/check/all";
import type { Finding } from "../../tenants/check/findings";
import type { ProbeResult } from "../../tenants/types";
import { type Line, bold, count, cyan, dim, green, indented, mark, red, spansOf } from "../output/text";
import type { Place } from "./advice";
import { domainLines, waitingLines } from "./domains";

export function probeLine(probes: readonly ProbeResult[]): Line[] {
  const marks = probes.map(({ name, ok }) => (ok ? green(`  ✓ ${name}`) : red(`  ✗ ${name}`)));
  return marks.length > 0 ? [marks] : [];
}

function serverLines({ label, role, probes, notes }: CheckedServer): Line[] {
  return [
    [bold(label), label === role ? "" : ` (${role})`],
    ...probeLine(probes),
    ...notes.map((note) => dim(`  ${note}`)),
  ];
}

function findingLines({ kind, server, step, detail, fix }: Finding, { lab }: Place): Line[] {
  const advice = lab ? fix.replace(/`(hiveforge [^`]+)`/g, "`$1 --lab`") : fix;
  return [
    "",
    [red(`✗ ${kind}`), server ? ` on ${server}` : "", step ? ` (${step})` : ""],
    ...indented(detail, dim("  │ ")),
    cyan(`  ${advice}`),
  ];
}

export function checkLines({ slug, servers, findings, domains }: CheckResult, place: Place): Line[] {
  const verdict = findings.length
    ? ` has ${count(findings.length, "finding")}.`
    : " is healthy, and nothing has drifted.";
  return [
    ...servers.flatMap(serverLines),
    ...domainLines({ domains }),
    ...findings.flatMap((finding) => findingLines(finding, place)),
    "",
    [mark(findings.length === 0), bold(slug), verdict],
  ];
}

/** For one tenant among many: a line, and whatever is wrong with it. */
export function tenantCheckLines({ slug, ok, findings, error, domains }: TenantCheck, place: Place): Line[] {
  if (ok) return [[mark(true), bold(slug)], ...waitingLines(slug, domains)];
  if (error !== null) return [[mark(false), bold(slug), " could not be checked."], ...indented(error, dim("  │ ")), ""];
  return [
    [mark(false), bold(slug), ` has ${count(findings.length, "finding")}.`],
    ...findings.flatMap((finding) => findingLines(finding, place).slice(1)).map((line) => ["  ", ...spansOf(line)]),
    ...waitingLines(slug, domains),
    "",
  ];
}

export function fleetCheckLine({ ok, tenants }: FleetCheck): Line {
  if (tenants.length === 0) return "There are no tenants to check.";
  if (ok) return [mark(true), `Checked ${count(tenants.length, "tenant")}, and found nothing.`];
  const bad = tenants.filter((tenant) => !tenant.ok).map(({ slug }) => slug);
  return [mark(false), `Checked ${count(tenants.length, "tenant")}. Look at ${bad.join(", ")}.`];
}
