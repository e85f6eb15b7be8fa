import { describePlacement } from "../../spec/move";
import type { Failure, ServerResult, Status, TenantResult } from "../../tenants/types";
import { type Line, type Span, bold, cyan, dim, green, indented, red, section, table, yellow } from "../output/text";

const STATUS_STYLES: Record<Status, (text: string) => Span> = {
  PENDING: dim,
  RUNNING: cyan,
  ACTIVE: green,
  SUSPENDED: yellow,
  FAILED: red,
  ROLLED_BACK: yellow,
  DESTROYED: dim,
};

export function statusWord(status: Status): Span {
  return STATUS_STYLES[status](status);
}

/** Where a tenant is, and how it and its log are. A tenant that is not on real servers has no address to show. */
export function factLines(result: TenantResult, { real }: { real: boolean }): Line[] {
  const { url, owner, expiresAt, suspendedAt, audit } = result;
  const rows: Span[][] = [
    ...(real && url ? [["URL", cyan(url)]] : []),
    ...(suspendedAt ? [["Suspended", `since ${suspendedAt}`]] : []),
    ...(real && expiresAt ? [["Expires", expiresAt]] : []),
    ...(owner ? [["Run by", owner]] : []),
    ...(result.move?.servers ?? []).map(({ label, to }) => [
      "Moving",
      `${label} to ${describePlacement(to)} (${result.move?.stage})`,
    ]),
    ...(result.move?.extraInstances ?? []).map(({ cloud, id }) => ["Also billed", `the ${cloud} instance ${id}`]),
    ...(real ? result.servers.flatMap(serverRows) : []),
    ["Audit chain", (audit.ok ? green : red)(`${audit.verdict}, ${audit.records} records`)],
    ["Audit log", audit.path],
  ];
  return ["", ...table(rows), ...(audit.detail ? ["", ...indented(audit.detail, "  ")] : [])];
}

function serverRows({ label, cloud, providerId, region, plan, address, sshPort, probes }: ServerResult): Span[][] {
  const where = [[cloud, providerId].filter(Boolean).join(" "), region, plan, address, `SSH port ${sshPort}`].filter(
    Boolean,
  );
  const passed = probes.filter(({ ok }) => ok).map(({ name }) => name);
  return [
    ["Server", `${label}: ${where.join(", ")}`],
    ...(passed.length > 0 ? [["", green(`✓ ${passed.join(", ")}`)]] : []),
    ...probes.filter(({ ok }) => !ok).map(({ name, detail }) => ["", red(`✗ ${name}: ${detail}`)]),
  ];
}

export function failureLines(failure: Failure | null): Line[] {
  if (!failure) return [];
  const { message, server, phase, step, command, output } = failure;
  const place = Object.entries({ Server: server, Phase: phase, Step: step }).flatMap(([name, value]) =>
    value ? [[name, bold(value)]] : [],
  );
  const block = (title: string, text: string | undefined): Line[] =>
    text?.trim() ? [`  ${title}`, ...indented(text, dim("  │ "))] : [];
  const details = [...table(place), ...block("Command", command), ...block("Output", output)];
  return ["", ...indented(message, "  "), ...(details.length > 0 ? ["", ...details] : [])];
}

export function leftoverLines({ leftovers }: Pick<TenantResult, "leftovers">): Line[] {
  if (leftovers.length === 0) return [];
  const rows = leftovers.map(({ cloud, kind, id, label }) => [cloud, kind, id, label]);
  return section(red("Left behind, and may still be billed"), [["CLOUD", "KIND", "ID", "LABEL"].map(dim), ...rows]);
}

/** Whether something may be billed that no run is looking after. */
export function leavesBilled({ leftovers, move, status }: TenantResult): boolean {
  return leftovers.length > 0 || (move !== undefined && status !== "RUNNING");
}

export function recordLines({ manualRecords = [] }: TenantResult): Line[] {
  if (manualRecords.length === 0) return [];
  const rows = manualRecords.map(({ name, type, content }) => [name, type, content]);
  return section(bold("DNS records for you to keep"), [["NAME", "TYPE", "CONTENT"].map(dim), ...rows]);
}

/** Whether the tenant's servers are there. */
export function hasServers({ status }: TenantResult): boolean {
  return status === "ACTIVE" || status === "SUSPENDED" || status === "FAILED" || status === "RUNNING";
}
