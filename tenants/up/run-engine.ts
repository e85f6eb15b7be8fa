import { withAdvice } from "../../clouds";
import { RESIZE_HOURS } from "../../clouds/cloud";
import { INTERRUPTED } from "../../core/errors";
import { typeOf } from "../../engine/checkpoint";
import { EngineError, messagesOf } from "../../engine/cli";
import type { EngineEvent } from "../../engine/events";
import { deadlinePhase } from "../../host/phases/control";
import type { TenantSpec } from "../../spec/types";
import { firstWorking } from "../../ssh/client";
import { possibleLogins } from "../../ssh/logins";
import { runPhase } from "../../ssh/run-phase";
import { BusyError } from "../../state/tenant-lock";
import { type Session, confirmLock, show } from "../shared/session";
import { progressIn } from "../stack/progress";
import { type TenantState, cloudKindOf } from "../stack/state";
import type { TenantStack } from "../stack/tenant-stack";
import { awaitResizes } from "./resizes";

const FIRST_BOOT_MS = 15 * 60_000;
const RESIZE_MS = RESIZE_HOURS * 3_600_000;
/** The servers stop at the wall-clock cap by themselves. One that has not done so this much later is taken to be hanging. */
const CAP_GRACE_MS = 60_000;
/** Long enough for dpkg to finish what it is installing. */
const STOP_GRACE_MS = 180_000;

/** Tells every server that can be reached that its time is up. The engine cannot stop a command. */
export async function stopServers(session: Session, state: TenantState, spec: TenantSpec): Promise<void> {
  const stopping = spec.servers.map(async (server) => {
    const where = state.sshTarget(server.label);
    if (!where) return;
    const login = await firstWorking(possibleLogins(server, where));
    await confirmLock(session.lock);
    await runPhase(login, deadlinePhase(0));
  });
  await Promise.allSettled(stopping);
}

export interface EngineFailure {
  message: string;
  cause?: EngineError;
  /** Whether the engine failed by itself after it had begun to update a server. */
  mayBeResizing?: boolean;
}

interface Update {
  stack: TenantStack;
  spec: TenantSpec;
  /** The prefix of the tenant's resource names, if it has any yet. */
  tenantName?: string;
}

/** Runs `pulumi up` within the limits of time. Answers why it failed, if it did. */
export async function runUp(session: Session, update: Update): Promise<EngineFailure | undefined> {
  const failure = await runEngine(session, update);
  const isResized = failure?.mayBeResizing && (await awaitResizes(session, update.stack, update.spec));
  return isResized ? runEngine(session, update) : failure;
}

async function runEngine(session: Session, { stack, spec, tenantName }: Update): Promise<EngineFailure | undefined> {
  const interrupt = new AbortController();
  let stopped: { reason: string; done: Promise<unknown> } | undefined;
  let hasResized = false;
  let timer: NodeJS.Timeout | undefined;
  const after = (delayMs: number, act: () => void): void => {
    clearTimeout(timer);
    timer = setTimeout(act, delayMs);
  };
  const stop = (reason: string): void => {
    if (stopped) return;
    interrupt.abort();
    const stopping = stack.read().then((state) => stopServers(session, state, spec));
    stopped = { reason, done: stopping.catch(() => undefined) };
    after(STOP_GRACE_MS, () => session.backend.abandon());
  };
  const onAbort = (): void => stop(INTERRUPTED);
  const cap = spec.wallClockCapSeconds;
  const ready = new Set<string>();
  const onEvent = (event: EngineEvent): void => {
    const progress = progressIn(event, tenantName);
    show(session, progress);
    if (event.kind !== "step" || stopped) return;
    if (event.op === "update" && event.stage === "started" && cloudKindOf(typeOf(event.urn))?.kind === "instance") {
      hasResized = true;
      after(RESIZE_MS, () => stop(`The cloud took more than ${RESIZE_HOURS} hours to change a server.`));
    }
    const isReady = progress?.type === "phase" && progress.phase === "ready" && event.stage === "done";
    if (isReady && ready.add(progress.server).size >= spec.servers.length) {
      session.backend.prepareRead(stack.name);
      after(cap * 1000 + CAP_GRACE_MS, () => stop(`The cap of ${cap} s ran out.`));
    }
  };

  if (session.signal?.aborted) return { message: INTERRUPTED };
  session.signal?.addEventListener("abort", onAbort);
  after(FIRST_BOOT_MS, () => stop("Creation and first boot took more than 15 minutes."));
  try {
    await stack.up({ onEvent, signal: interrupt.signal });
    return undefined;
  } catch (error) {
    if (error instanceof BusyError) throw error;
    await confirmLock(session.lock);
    return {
      message: stopped?.reason ?? messagesOf(error).map(withAdvice).join("\n"),
      cause: error instanceof EngineError ? error : undefined,
      mayBeResizing: hasResized && !stopped,
    };
  } finally {
    clearTimeout(timer);
    session.signal?.removeEventListener("abort", onAbort);
    await stopped?.done;
  }
}
