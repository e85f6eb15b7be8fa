import { phaseName } from "../../components/resource-names";
import { messageOf } from "../../core/errors";
import { phasesOf } from "../../host/phases";
import { transcriptPhase } from "../../host/phases/control";
import { type StepResult, parseReport } from "../../host/report";
import type { ServerSpec } from "../../spec/types";
import { firstWorking } from "../../ssh/client";
import { possibleLogins } from "../../ssh/logins";
import { factsOf, runPhase } from "../../ssh/run-phase";
import { type History, failureOfLastRun, phaseOfLastRun } from "../../state/history";
import { recordHelperScript, recordOutcome } from "../../state/journal";
import { historyOf } from "../../state/record";
import type { Failure } from "../types";
import { withRetryAt } from "./retry-after-rate-limit";
import type { EngineFailure } from "./run-engine";
import type { Run } from "./start-and-end";

/** The engine replaces a command's output with the complaint that its hook has gone, but the server keeps a copy. */
async function stepsOnServer({ log, after: state }: Run, server: ServerSpec, phase: string): Promise<StepResult[]> {
  const where = state.sshTarget(server.label);
  if (!where?.hostKey) return [];
  const script = transcriptPhase();
  const answer = await firstWorking(possibleLogins(server, where))
    .then((login) => runPhase(login, script))
    .catch(() => []);
  if (answer.length === 0) return [];
  const withoutTranscript = answer.map((step) => ({ ...step, facts: {} }));
  await recordHelperScript(log, { server: server.label, phase }, script, withoutTranscript);
  const [header, ...report] = Buffer.from(factsOf(answer).transcript ?? "", "base64")
    .toString()
    .split("\n");
  return header === phase ? parseReport(report.join("\n")) : [];
}

/** An interrupt ends the program and its hooks first, so the phases then running have their results elsewhere. */
async function recordUnfinished(run: Run, history: History, failure: EngineFailure): Promise<void> {
  const { log, after: state } = run;
  for (const server of [...(state.spec?.servers ?? []), ...state.incoming]) {
    for (const phase of phasesOf(server)) {
      if (phaseOfLastRun(history, server.label, phase)?.status !== "pending") continue;
      const passed = state.steps(server.label, phase);
      const printed = parseReport(failure.cause?.errorsAbout(phaseName(`${state.name}`, server.label, phase)) ?? "");
      const result = passed
        ? { steps: passed, execution: state.command(server.label, phase)?.id }
        : { steps: printed.length > 0 ? printed : await stepsOnServer(run, server, phase), error: failure.message };
      await recordOutcome(log, { server: server.label, phase, ...result });
    }
  }
}

/** Completes the log of a run that failed, and tells which step failed. */
export async function explainFailure(run: Run, failure: EngineFailure): Promise<Failure> {
  const { session, log } = run;
  const history = (): Promise<History> => historyOf(log, session.env, session.database);
  const { message } = failure;
  try {
    await recordUnfinished(run, await history(), failure);
    const recorded = failureOfLastRun(await history());
    return session.signal?.aborted ? { ...recorded, message } : withRetryAt(recorded ?? { message });
  } catch (error) {
    // A log that has become unwritable must not stand in the way of the rollback.
    session.warn(messageOf(error));
    return { message };
  }
}
