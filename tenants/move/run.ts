import { anchorAt } from "../../audit/anchored-log";
import type { CheckpointEditor } from "../../engine/checkpoint-editor";
import { type Keyring, planOf } from "../../host/keyring";
import { type PhaseName, phasesOf, planPhase } from "../../host/phases";
import { deadlinePhase } from "../../host/phases/control";
import { type StoredMove, isCommitted, newLabel, withPlacements } from "../../spec/move";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { failedStep } from "../../ssh/run-phase";
import { stepFailure } from "../../state/journal";
import { chooseServer, loginTo } from "../logins";
import { Operation } from "../shared/audited-operation";
import { type Session, confirmLock } from "../shared/session";
import { advanceAnchor } from "../stack/edits";
import type { TenantState } from "../stack/state";
import type { TenantStack } from "../stack/tenant-stack";
import { givenSpec } from "../stack/vpn-peers";
import type { Failure, Leftover } from "../types";
import type { Run } from "../up/start-and-end";
import type { End, Pair } from "./data";
import { setMove } from "./stack";
import type { FinishMoveOptions, MoveResult, MoveStep } from "./types";

/** A failure that knows its server, phase and step. */
export class MoveError extends Error {
  constructor(readonly failure: Failure) {
    super(failure.message);
  }
}

/** A server that a spec describes, which the stack has under `stored`. */
export async function endOf(state: TenantState, spec: TenantSpec, label: string, stored = label): Promise<End> {
  const server: ServerSpec = chooseServer(spec, label);
  const login = await loginTo(state, { ...server, label: stored });
  return { plan: planOf(spec, server, state.keyring as Keyring, []), login };
}

/** One call's work on a move. */
export class MoveRun {
  /** What this call has found out for its result. */
  readonly found: Pick<MoveResult, "failedStep" | "heldMs" | "backup"> = {};
  leftovers: Leftover[] = [];

  /** @param move As it was last stored, or is about to be. */
  constructor(
    public operation: Operation,
    readonly stack: TenantStack,
    public move: StoredMove,
    readonly options: FinishMoveOptions,
  ) {}

  get session(): Session {
    return this.operation.session;
  }

  get state(): TenantState {
    return this.operation.state;
  }

  get labels(): string[] {
    return this.move.servers.map(({ label }) => label);
  }

  /** The one that this call names, or else the one that an earlier call did. */
  get repository(): string | undefined {
    return this.options.repository ?? this.move.repository;
  }

  /** The stored spec as a run of `up`, for the parts of `up` that a move uses. */
  get asUp(): Run {
    const { session, state, spec, log } = this.operation;
    const checked = { spec: givenSpec(spec, state), defaulted: state.defaulted, options: {}, vanished: [] };
    return { ...checked, session, log, stack: this.stack, before: state, after: state };
  }

  /** Reads the stack again. */
  async reload(session = this.session): Promise<void> {
    this.operation = await Operation.open("move", session, this.operation.spec.slug, await this.stack.read());
  }

  /** Stores how far the move is, in one step with `change`. Without `progress`, the move is over. */
  async store(progress?: Partial<StoredMove>, change?: (editor: CheckpointEditor) => void): Promise<void> {
    const { state, log } = this.operation;
    const move = progress && { ...this.move, ...progress };
    const head = await log.append({
      kind: "operation",
      operation: "move",
      event: "stage",
      stage: move?.stage ?? "over",
    });
    await this.stack.edit((editor) => {
      setMove(editor, state, move);
      // The audit entries of the server that goes may hold the stack's newest anchor.
      advanceAnchor(editor, state, anchorAt(log, head));
      change?.(editor);
    });
    this.move = move ?? this.move;
    await this.reload();
  }

  async step<T>(step: MoveStep, work: () => Promise<T>): Promise<T> {
    const show = (state: "started" | "ok" | "failed"): void => {
      for (const server of this.labels) this.session.emit({ type: "phase", state, server, phase: step });
    };
    try {
      this.session.signal?.throwIfAborted();
      await confirmLock(this.session.lock);
      await this.operation.record({ event: "step", step });
      show("started");
      const result = await work();
      show("ok");
      return result;
    } catch (error) {
      this.found.failedStep = step;
      show("failed");
      throw error;
    }
  }

  /** Only before the commit. */
  oldEnd(label: string): Promise<End> {
    return endOf(this.state, this.operation.spec, label);
  }

  newEnd(label: string): Promise<End> {
    const spec = withPlacements(this.operation.spec, this.move.servers);
    return endOf(this.state, spec, label, isCommitted(this.move) ? label : newLabel(label));
  }

  /** One server after the other, in role order. Only before the commit. */
  async onEachPair(work: (pair: Pair) => Promise<unknown>): Promise<void> {
    for (const label of this.labels) {
      await work({ operation: this.operation, from: await this.oldEnd(label), to: await this.newEnd(label) });
    }
  }

  /** Runs a phase without the engine, if the server has it. */
  async runPhase({ plan, login }: End, name: PhaseName): Promise<void> {
    const { server, spec } = plan;
    if (!phasesOf(server).includes(name)) return;
    await this.operation.run(server, login, deadlinePhase(spec.wallClockCapSeconds));
    const steps = await this.operation.run(server, login, planPhase(name, plan));
    const failed = failedStep(steps);
    if (!failed) return;
    const message = `On the new server: ${stepFailure(steps)}`;
    throw new MoveError({ message, server: server.label, phase: name, step: failed.step, output: failed.output });
  }
}
