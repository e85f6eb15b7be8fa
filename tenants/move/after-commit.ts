/* The steps during which the new servers have the tenant, and the old ones only forward. */
import { messageOf } from "../../core/errors";
import { pause } from "../../core/retry";
import { oldLabel } from "../../spec/move";
import { backupUnderLock } from "../backup/backup";
import type { TenantResult } from "../types";
import { upUnderLock } from "../up";
import { verifySites } from "../up/verify-sites";
import { cleanUp } from "./data";
import { deleteServers } from "./delete";
import { awaitNameServers, pointRecords } from "./dns";
import { awaitProxies } from "./proxies";
import { MoveError, type MoveRun } from "./run";

/** With `force`, a failure of `work` is a warning. */
async function unlessForced({ options, session }: MoveRun, work: Promise<void>): Promise<void> {
  await work.catch((error: unknown) => {
    if (!options.force || session.signal?.aborted) throw error;
    session.warn(messageOf(error));
  });
}

async function drain({ move, options, session }: MoveRun): Promise<void> {
  const endsAt = Date.parse(`${move.pointedAt}`) + (options.drainSeconds ?? move.ttlSeconds ?? 0) * 1000;
  if (endsAt <= Date.now()) return;
  session.note(`The old server forwards until ${new Date(endsAt).toISOString()}, for resolvers that have its address.`);
  await pause(endsAt - Date.now(), session.signal);
  session.signal?.throwIfAborted();
}

async function prove(run: MoveRun): Promise<void> {
  for (const label of run.labels) await run.runPhase(await run.newEnd(label), "healthcheck");
  const failure = await verifySites(run.asUp);
  if (failure) throw new MoveError(failure);
}

async function backUp(run: MoveRun): Promise<void> {
  const { session, options, operation } = run;
  const { env, signal } = session;
  // No `up` can mend a server during a move, so `force` has to get past one that has lost a container.
  const request = { env, signal, repository: run.repository, partial: options.force, keepAll: true };
  const { id, slug, domain, time, bytes } = await backupUnderLock(session, operation.spec.slug, request);
  run.found.backup = { id, slug, domain, time, bytes };
}

/** Answers with the result of the `up` that ends a move. */
export async function runFromCommit(run: MoveRun): Promise<TenantResult> {
  // Again in each call, since one may have died between the commit and this record.
  await run.operation.record({ event: "committed", servers: run.labels });
  if (run.move.stage === "committed") {
    await run.step("point-dns", async () => {
      await pointRecords(run);
      await unlessForced(run, awaitNameServers(run));
      await run.store({ stage: "draining", pointedAt: new Date().toISOString() });
    });
  }
  if (run.move.stage === "draining") {
    await run.step("drain", async () => {
      await drain(run);
      await unlessForced(run, awaitProxies(run));
    });
    await run.step("prove", () => unlessForced(run, prove(run)));
    await run.step("back-up", () => backUp(run));
  }
  await run.step("delete", async () => {
    if (run.move.stage !== "deleting") await run.store({ stage: "deleting" });
    await deleteServers(run, run.labels.map(oldLabel));
    for (const label of run.labels) {
      await unlessForced(
        run,
        run.newEnd(label).then((end) => cleanUp(run.operation, end)),
      );
    }
    await run.store();
  });
  return settle(run);
}

/** An ordinary `up`. It runs the phases that the new servers lack in the stack, and gives them their names in the cloud. */
export function settle(run: MoveRun): Promise<TenantResult> {
  return run.step("settle", async () => {
    const result = await upUnderLock(run.session, { spec: run.asUp.spec }, { rollback: false });
    if (result.error) throw new MoveError(result.error);
    return result;
  });
}
