import type { DnsRecord } from "../../clouds/dns/name-servers";
import { phasesOf } from "../../host/phases";
import { namesOf, urlOf } from "../../spec/hostnames";
import { EXISTING } from "../../spec/placement";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { factsOf } from "../../ssh/run-phase";
import type { History } from "../../state/history";
import type { TenantState } from "../stack/state";
import type { PhaseResult, ServerResult, TenantResult } from "../types";

function phaseResult(label: string, name: string, state: TenantState, history: History | undefined): PhaseResult {
  const steps = state.steps(label, name);
  return (
    history?.phase(label, name) ?? { name, status: steps ? "unchanged" : "pending", durationMs: 0, steps: steps ?? [] }
  );
}

function serverResult(
  spec: TenantSpec,
  server: ServerSpec,
  state: TenantState,
  history: History | undefined,
): ServerResult {
  const { label, role } = server;
  const phases = phasesOf(server).map((name) => phaseResult(label, name, state, history));
  const facts = factsOf(phases.flatMap(({ steps }) => steps));
  return {
    label,
    role,
    cloud: server.ssh ? EXISTING : server.cloud,
    providerId: server.ssh ? server.providerId : state.instance(label)?.id,
    address: state.address(label),
    // Until a move is confirmed, sshd is still on the old port.
    sshPort: Number(facts.sshPort ?? state.sshTarget(label)?.ports.at(-1) ?? spec.sshPort),
    hostKey: facts.hostKey,
    fingerprint: facts.fingerprint,
    phases,
    probes: (phases.at(-1)?.steps ?? []).map(({ step, status, output }) => ({
      name: step,
      ok: status !== "failed",
      detail: output,
    })),
  };
}

function recordsOf(spec: TenantSpec, server: ServerSpec, state: TenantState): DnsRecord[] {
  const addresses = [state.address(server.label), state.instance(server.label)?.ipv6].filter(
    (address) => address !== undefined,
  );
  return namesOf(spec, server).flatMap((name) =>
    addresses.map((content) => ({ name, type: content.includes(":") ? "AAAA" : "A", content })),
  );
}

/** The part of a result that describes the tenant. */
export function describeTenant(
  spec: TenantSpec,
  state: TenantState,
  history?: History,
): Pick<TenantResult, "slug" | "name" | "url" | "expiresAt" | "servers" | "manualRecords"> {
  return {
    slug: spec.slug,
    name: spec.name,
    url: urlOf(spec),
    ...(spec.expiresAt && { expiresAt: spec.expiresAt }),
    servers: spec.servers.map((server) => serverResult(spec, server, state, history)),
    ...(spec.dns === "manual" && { manualRecords: spec.servers.flatMap((server) => recordsOf(spec, server, state)) }),
  };
}

/** The same for a run's own result, which shows no probe that it did not run. */
export function describeRun(
  spec: TenantSpec,
  state: TenantState,
  history?: History,
): ReturnType<typeof describeTenant> {
  const tenant = describeTenant(spec, state, history);
  const servers = tenant.servers.map((server) =>
    history?.phase(server.label, "healthcheck") ? server : { ...server, probes: [] },
  );
  return { ...tenant, servers };
}
