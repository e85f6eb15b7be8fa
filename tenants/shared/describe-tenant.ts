import { domainRecordsOf, statusPathIn } from "../../host/domain-records";
import { probeApplies } from "../../host/phases/healthcheck";
import type { StepResult } from "../../host/report";
import { runs } from "../../spec/roles";
import type { TenantSpec } from "../../spec/types";
import { factsOf } from "../../ssh/run-phase";
import { type History, phaseOfLastRun, serverIn } from "../../state/history";
import type { ServerSummary, StackSummary } from "../../state/record";
import type { PhaseResult } from "../../state/results";
import type { TenantState } from "../stack/state";
import { summaryOf } from "../stack/summary";
import type { ProbeResult, ServerResult, TenantResult } from "../types";

type Description = Pick<
  TenantResult,
  "name" | "url" | "expiresAt" | "suspendedAt" | "servers" | "records" | "manualRecords" | "domains"
>;

export function probesIn(steps: readonly StepResult[]): ProbeResult[] {
  return steps.map(({ step, status, output }) => ({ name: step, ok: status !== "failed", detail: output }));
}

function describeServer(server: ServerSummary, history: History, isSuspended: boolean): ServerResult {
  const { label, role, cloud, providerId, region, plan } = server;
  const phases = server.phases.map(({ name, hasPassed, steps }): PhaseResult => {
    const last = hasPassed ? (steps ?? serverIn(history, label)?.passed[name] ?? []) : [];
    const status = hasPassed ? "unchanged" : "pending";
    return phaseOfLastRun(history, label, name) ?? { name, status, durationMs: 0, steps: last };
  });
  const facts = factsOf(phases.flatMap(({ steps }) => steps));
  return {
    ...{ label, role, cloud, providerId, region, plan },
    address: server.addresses[0],
    // Until a move is confirmed, sshd is still on the old port.
    sshPort: Number(facts.sshPort ?? server.sshPort),
    hostKey: facts.hostKey,
    fingerprint: facts.fingerprint,
    phases,
    probes: probesIn(phases.at(-1)?.steps ?? []).filter(({ name, ok }) => !ok || probeApplies(name, isSuspended)),
  };
}

/** The part of a result that describes the tenant. */
export function describeTenant(
  { name, url, expiresAt, suspendedAt, hasManualDns, records, servers, claim }: StackSummary,
  history: History,
): Description {
  const described = servers.map((server) => describeServer(server, history, suspendedAt !== undefined));
  const app = servers.findIndex(({ role }) => runs(role, "app"));
  const { label = "", addresses = [] } = servers[app] ?? {};
  const steps = described[app]?.phases.flatMap((phase) => phase.steps) ?? [];
  const facts = factsOf([...(serverIn(history, label)?.passed.tls ?? []), ...steps]);
  const asked = { server: addresses[0], statusPath: statusPathIn(facts) };
  const domains = claim && domainRecordsOf(claim, addresses, facts);
  return {
    name,
    url,
    ...(expiresAt && { expiresAt }),
    ...(suspendedAt && { suspendedAt }),
    servers: described,
    records,
    ...(hasManualDns && { manualRecords: records }),
    ...(domains && { domains: domains.map((each) => ({ ...each, ...asked, state: "unknown" })) }),
  };
}

/** A suspended tenant is `SUSPENDED` however its last run ended, for as long as it is there. */
export function withSuspension<Result extends Pick<TenantResult, "status" | "suspendedAt">>(result: Result): Result {
  const { status, suspendedAt } = result;
  if (!suspendedAt || status === "RUNNING") return result;
  const isGone = status === "ROLLED_BACK" || status === "DESTROYED";
  return isGone ? { ...result, suspendedAt: undefined } : { ...result, status: "SUSPENDED" };
}

/** The same for a run's own result, which shows no probe that it did not run. */
export function describeRun(spec: TenantSpec, state: TenantState, history: History): Description & { slug: string } {
  const tenant = describeTenant(summaryOf(state, history, spec), history);
  const servers = tenant.servers.map((server) =>
    phaseOfLastRun(history, server.label, "healthcheck") ? server : { ...server, probes: [] },
  );
  return { slug: spec.slug, ...tenant, servers };
}
