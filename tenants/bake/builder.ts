import type { AuditLog } from "../../audit/log";
import { untilAborted } from "../../core/abort";
import { INTERRUPTED, messageOf } from "../../core/errors";
import { runIdOf } from "../../core/managed-run";
import { retry } from "../../core/retry";
import { describeStep } from "../../host/render";
import type { StepResult } from "../../host/report";
import type { Phase } from "../../host/steps";
import { type Login, SshError, firstAnswering, firstWorking } from "../../ssh/client";
import { failedStep, runPhase } from "../../ssh/run-phase";
import { recordIntent, recordOutcome, stepFailure } from "../../state/journal";
import type { Session } from "../shared/session";
import type { Failure } from "../types";

const BOOT_MS = 10 * 60_000;
const PORT = 22;

/** Waits until root's key opens a new builder, and pins the host key that it shows then. */
export async function awaitLogin(host: string, privateKey: string, signal?: AbortSignal): Promise<Login> {
  const attempt = async (): Promise<Login> => {
    const { hostKey } = await firstAnswering(host, [PORT]);
    return firstWorking([{ host, port: PORT, user: "root", privateKey, hostKey }]);
  };
  const retryIf = (error: unknown): boolean => error instanceof SshError;
  return retry(() => untilAborted(attempt(), signal), { delayMs: 500, timeoutMs: BOOT_MS, retryIf });
}

/** Runs and records a phase. It has passed only if every one of its steps has said so. */
export async function runRecorded(
  { emit, warn, signal, env }: Session,
  log: AuditLog,
  { server, login }: { server: string; login: Login },
  phase: Phase,
): Promise<Failure | undefined> {
  const place = { server, phase: phase.name };
  await recordIntent(log, server, phase);
  emit({ type: "phase", ...place, state: "started" });
  let steps: StepResult[] = [];
  let error: string | undefined;
  try {
    steps = await untilAborted(runPhase(login, phase, { signal, patienceMs: 30_000 }), signal);
    error =
      stepFailure(steps) ?? (steps.length < phase.steps.length ? "The phase ended before its last step." : undefined);
  } catch (thrown) {
    error = signal?.aborted ? INTERRUPTED : messageOf(thrown);
  }
  await recordOutcome(log, { ...place, steps, error, run: runIdOf(env) });
  emit({ type: "phase", ...place, state: error ? "failed" : "ok" });
  for (const warning of steps.flatMap(({ warnings }) => warnings)) warn(warning);
  if (!error) return undefined;
  const failed = failedStep(steps);
  const planned = phase.steps.find(({ id }) => id === failed?.step);
  return {
    message: error,
    ...place,
    step: failed?.step,
    command: planned && describeStep(planned),
    output: failed?.output,
  };
}
