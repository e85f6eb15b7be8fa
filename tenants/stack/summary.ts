import { redact } from "../../audit/redact";
import { phasesOf } from "../../host/phases";
import { urlOf } from "../../spec/hostnames";
import { secretsOf } from "../../spec/mask";
import { isPassingLabel } from "../../spec/move";
import { EXISTING, type TenantPlacement, placementOf } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";
import { type History, serverIn } from "../../state/history";
import type { ServerSummary, StackSummary } from "../../state/record";
import { dnsRecordsOf } from "./dns-records";
import type { TenantState } from "./state";

/**
 * The part of a tenant's record that comes from its stack. The state may be one that was read without its secrets.
 * @param spec Of a run that the stack may not have accepted.
 */
export function summaryOf(state: TenantState, history: History, spec?: TenantSpec): StackSummary {
  const placement = spec ? placementOf(spec) : (state.placement as TenantPlacement);
  let known: string[] | undefined;
  const secrets = (): string[] =>
    (known ??= [...(state.keyring?.values ?? []), ...[state.healthySpec ?? []].flat().flatMap(secretsOf)]);
  const servers = placement.servers.map((server): ServerSummary => {
    const { label, role, cloud } = server;
    const instance = state.instance(label);
    const phases = phasesOf(server).map((name) => {
      const steps = serverIn(history, label)?.passed[name] ? undefined : state.steps(label, name);
      return { name, hasPassed: state.command(label, name) !== undefined, steps: steps && redact(steps, secrets()) };
    });
    return {
      ...{ label, role, cloud, phases },
      providerId: cloud === EXISTING ? server.providerId : instance?.id,
      ...(cloud === EXISTING && { region: server.region, plan: server.plan }),
      addresses: [state.address(label), instance?.ipv6].filter((address) => address !== undefined),
      sshPort: state.sshPorts(label)?.at(-1) ?? placement.sshPort,
    };
  });
  const { move } = state;
  const extraInstances = state.instances.flatMap(({ server, cloud, id }) =>
    isPassingLabel(server) ? { cloud, id } : [],
  );
  const { slug, baseDomain, domains } = placement;
  return {
    isHealthy: state.isHealthy,
    name: placement.name,
    url: urlOf(placement),
    expiresAt: spec ? (spec.expiresAt ?? "") : state.expiresAt,
    suspendedAt: state.suspendedAt,
    move: move && { stage: move.stage, startedAt: move.startedAt, servers: move.servers, extraInstances },
    hasManualDns: placement.dns === "manual",
    ...(domains && { claim: { slug, baseDomain, domains } }),
    records: dnsRecordsOf(state, placement, servers, spec),
    servers,
  };
}

/** Whether it lacks nothing that the stack has in encrypted form: steps that the log has lost, or an older stack's expiry. */
export function isWhole({ expiresAt, servers }: StackSummary, history: History): boolean {
  const isKnown = ({ label, phases }: ServerSummary): boolean =>
    phases.every(({ name, hasPassed, steps }) => !hasPassed || steps || serverIn(history, label)?.passed[name]);
  return expiresAt !== undefined && servers.every(isKnown);
}
