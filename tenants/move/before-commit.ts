/* The steps during which the stack has the old spec, and the move can be abandoned. */
import { poll } from "../../core/retry";
import { withoutDefaults } from "../../spec/defaults";
import { SshError } from "../../ssh/client";
import type { Session } from "../shared/session";
import { explainFailure } from "../up/explain-failure";
import { findVanished, reconcile } from "../up/reconcile";
import { runUp } from "../up/run-engine";
import { type Pair, type Serving, copyData, seed, switchOver, whoServes } from "./data";
import { longestTtl } from "./dns";
import { MoveError, type MoveRun } from "./run";
import { commit } from "./stack";

/** The engine declares the old servers too, and finds nothing to do there. */
async function build(run: MoveRun): Promise<void> {
  const { session, stack, state, move } = run;
  const up = run.asUp;
  const { spec } = up;
  await reconcile({ ...up, vanished: await findVanished(session, spec, state, []) });
  await stack.configure(withoutDefaults(up, spec.servers), { moves: move.servers });
  const quieter: Session = {
    ...session,
    emit: (event) => void (!(event.type === "phase" && event.state === "unchanged") && session.emit(event)),
  };
  const withBoth = { ...spec, servers: [...spec.servers, ...state.incoming] };
  const failure = await runUp(quieter, { stack, spec: withBoth, tenantName: state.name });
  await run.reload();
  if (failure) throw new MoveError(await explainFailure(run.asUp, failure));
}

/** With the old server's certificates, `tls` asks no CA, which would look for the tenant at the old address. */
async function seedAndServe(run: MoveRun, pair: Pair): Promise<void> {
  await seed(pair);
  await run.runPhase(pair.to, "tls");
}

/** A switch that an earlier call began ends by itself, one way or the other. */
function settledServing({ operation, from }: Pair): Promise<Serving> {
  const settled = async (): Promise<Serving | false> => {
    const serving = await whoServes(operation, from);
    return serving !== "switching" && serving;
  };
  return poll(settled, { delayMs: 1000, signal: operation.session.signal });
}

/** With `force`, a switch may end without an old server that has died. The probes then tell whether it had been made. */
function unlessOldIsDead({ options, session }: MoveRun, work: Promise<void>): Promise<void> {
  return work.catch((error: unknown) => {
    if (!options.force || !(error instanceof SshError) || error.reason !== "unreachable") throw error;
    session.warn(error.message);
  });
}

async function switchAll(run: MoveRun): Promise<void> {
  await run.onEachPair(async (pair) => {
    const { heldSeconds } = await switchOver(pair);
    // None if an earlier call made the switch.
    if (heldSeconds > 0) run.found.heldMs = Math.max(run.found.heldMs ?? 0, Math.round(heldSeconds * 1000));
  });
}

export async function runToCommit(run: MoveRun): Promise<void> {
  const isResumed = run.move.stage === "switching";
  if (isResumed) {
    const copying = (): Promise<void> =>
      run.onEachPair(async (pair) => (await settledServing(pair)) === "old" && copyData(pair));
    await run.step("copy", () => unlessOldIsDead(run, copying()));
  } else {
    await run.step("build", () => build(run));
    await run.step("seed", () => run.onEachPair((pair) => seedAndServe(run, pair)));
    await run.step("copy", () => run.onEachPair(copyData));
  }
  await run.step("switch", async () => {
    if (!isResumed) await run.store({ stage: "switching" });
    await (isResumed ? unlessOldIsDead(run, switchAll(run)) : switchAll(run));
    for (const label of run.labels) await run.runPhase(await run.newEnd(label), "healthcheck");
  });
  await run.step("commit", async () => {
    const { state, move } = run;
    const ttlSeconds = await longestTtl(run);
    await run.store({ stage: "committed", ttlSeconds }, (editor) => commit(editor, state, move));
  });
}
