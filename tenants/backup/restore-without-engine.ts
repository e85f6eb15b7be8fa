/** Ends a restore in a stack of somebody's own program. Our program would delete their resources, so the phases run over SSH. */
import { auditSummary } from "../../audit/summary";
import { withAddedPeers } from "../../components/dynamic/vpn-peers";
import { messageOf } from "../../core/errors";
import { planOf } from "../../host/keyring";
import { type PhaseName, phasesOf, planPhase } from "../../host/phases";
import type { StepResult } from "../../host/report";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { runPhase } from "../../ssh/run-phase";
import { failureOfLastRun } from "../../state/history";
import { recordIntent, recordOutcome, stepFailure } from "../../state/journal";
import { historyOf } from "../../state/record";
import { loginTo } from "../logins";
import { Operation } from "../shared/audited-operation";
import { describeRun, withSuspension } from "../shared/describe-tenant";
import { markForRerun } from "../stack/edits";
import type { TenantStack } from "../stack/tenant-stack";
import { addedPeers, givenSpec } from "../stack/vpn-peers";
import type { TenantResult } from "../types";

/** The phases that a restore can affect. Each runs on every server before the next, as an app may need the registry. */
const PHASES: readonly PhaseName[] = ["services", "tls", "healthcheck"];

/** Answers why the phase failed, if it did. */
async function runOne(
  operation: Operation,
  spec: TenantSpec,
  server: ServerSpec,
  name: PhaseName,
): Promise<string | undefined> {
  const { session, state, log, keyring } = operation;
  const { siblings, isSuspended } = operation.planOf(server);
  const plan = { ...planOf(spec, server, keyring, siblings), isSuspended };
  const phase = { ...planPhase(name, plan), ownSeconds: spec.wallClockCapSeconds };
  const show = (progress: "started" | "ok" | "failed"): void =>
    session.emit({ type: "phase", state: progress, server: server.label, phase: name });
  show("started");
  await recordIntent(log, server.label, phase);
  let steps: StepResult[] = [];
  let error: string | undefined;
  try {
    steps = await runPhase(await loginTo(state, server), phase, { signal: session.signal });
    error = stepFailure(steps);
    if (steps.length < phase.steps.length) error ??= `${server.label} broke off during "${name}".`;
  } catch (cause) {
    error = messageOf(cause);
  }
  await recordOutcome(log, { server: server.label, phase: name, steps, error });
  for (const warning of steps.flatMap((step) => step.warnings)) {
    session.warn(operation.masked(`${server.label}: ${warning}`));
  }
  show(error === undefined ? "ok" : "failed");
  return error;
}

async function runAll(operation: Operation, spec: TenantSpec): Promise<string | undefined> {
  for (const name of PHASES) {
    for (const server of spec.servers.filter((each) => phasesOf(each).includes(name))) {
      const error = await runOne(operation, spec, server, name);
      if (error !== undefined) return operation.masked(error);
    }
  }
  return undefined;
}

/** Brings the services in line with the secrets and peers that the stack now has, and probes them. */
export async function runDirectly(before: Operation, stack: TenantStack): Promise<TenantResult> {
  const { session } = before;
  const { slug } = before.spec;
  const operation = await Operation.open(before.name, session, slug, await stack.read());
  operation.hide(before.keyring.values);
  const { state, log } = operation;
  const spec = withAddedPeers(givenSpec(operation.spec, state), addedPeers(state));
  await log.append({ kind: "run", event: "started" });
  const message = await runAll(operation, spec);
  if (message === undefined) await stack.edit((editor) => markForRerun(editor, state, ["healthcheck"], false));
  const status = message === undefined ? "ACTIVE" : "FAILED";
  await log.append({ kind: "run", event: "finished", status, leftovers: [], error: message });
  const history = await historyOf(log, session.env, session.database);
  return withSuspension({
    status,
    ...describeRun(spec, state, history),
    stack: stack.shortName,
    error: message === undefined ? null : (failureOfLastRun(history) ?? { message }),
    leftovers: [],
    warnings: session.warnings,
    audit: await auditSummary(log),
  });
}
