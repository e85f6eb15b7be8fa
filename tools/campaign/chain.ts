import { messageOf } from "../../core/errors";
import { listClouds } from "./clouds";
import { applyEdit } from "./edits";
import { prepareFault } from "./faults";
import { LeakFinder } from "./leaks";
import { tryMove } from "./move";
import { tryRekey } from "./rekey";
import { trySpares } from "./spares";
import type { Storage } from "./storage";
import { Tenant } from "./tenant";
import type { Trial } from "./trial";
import { type Case, type CaseResult, LOCAL_DISKS } from "./types";
import { loginProblems, servingProblems, verifyGone, verifyLive } from "./verify";
import type { World } from "./worlds/world";

export interface Verdict extends Omit<CaseResult, "seed"> {
  /** What the case's commands printed. */
  transcript: string;
}

/** Injects a fault, runs one command to recover, and checks the result. */
async function tryCase(trial: Trial, each: Case, stop: AbortSignal): Promise<[struck: boolean, problems: string[]]> {
  const { tenant, leaks } = trial;
  const { operation, recovery } = each;
  if (operation === "rekey") return tryRekey(trial, each);
  if (operation === "move" || operation === "abandoned-move") return tryMove(trial, each);
  if (operation === "fill" || operation === "take") return trySpares(trial, each);
  const isEdit = operation !== "create" && operation !== "destroy";
  const keepsDisk = isEdit && operation !== "replace";
  const keptInstance = keepsDisk ? (await listClouds(tenant)).instances[0]?.id : undefined;
  const oldValues = tenant.values;
  const flags = isEdit ? await applyEdit(trial, operation) : [];

  const fault = await prepareFault(trial, each);
  // Sample the stack during the run too, because a rollback deletes the secrets that the leak check looks for.
  const watch = setInterval(() => leaks.noteState(), 2000);
  let struck: boolean;
  try {
    await (operation === "destroy"
      ? tenant.destroy()
      : tenant.up([...flags, ...(each.rollback ? [] : ["--no-rollback"])]));
  } finally {
    clearInterval(watch);
    struck = await fault.remove();
  }
  stop.throwIfAborted();
  leaks.noteState();
  const meanwhile = keepsDisk
    ? await loginProblems(tenant, [...new Set([oldValues.sshPort, tenant.values.sshPort])])
    : [];
  if (operation === "new-env") meanwhile.push(...(await servingProblems(tenant)));

  if (recovery === "destroy") {
    await tenant.destroy();
    return [struck, await verifyGone(trial)];
  }
  if (recovery === "undo") tenant.values = oldValues;
  // A repair that was cut short has left its phases marked, so it need not be asked for again.
  await tenant.up(flags.filter((flag) => flag !== "--repair"));
  return [struck, [...meanwhile, ...(await verifyLive(trial, keptInstance))]];
}

async function discard({ world, tenant }: Trial, isLive: boolean): Promise<void> {
  tenant.disks.free();
  // A guestless world goes with all that is in it.
  if (isLive && world.console) await tenant.destroy().catch(() => undefined);
  tenant.disks.remove();
  await tenant.storage.close();
}

/**
 * Runs cases one after the other, each on the tenant that the last has left. Where that one is not fit, as after a
 * failure or a case that was left out, a new tenant is brought up first.
 */
export async function runChain(
  world: World,
  cases: Case[],
  report: (verdict: Verdict) => void,
  stop: AbortSignal,
  newDatabase: () => Promise<Storage>,
): Promise<void> {
  const fillable = cases.some(({ fault }) => LOCAL_DISKS.some((name) => name === fault));
  let current: Trial | undefined;
  for (const each of cases) {
    if (stop.aborted) break;
    const startedAt = performance.now();
    const needsSetUp = !current && !["create", "fill", "take"].includes(each.operation);
    const database: Storage | undefined = !current && each.inDatabase ? await newDatabase() : undefined;
    const tenant: Tenant = current?.tenant ?? new Tenant(world, { ...each, fillable, database });
    current ??= { world, tenant, leaks: new LeakFinder(tenant) };
    let [struck, problems]: [boolean, string[]] = [false, []];
    try {
      if (needsSetUp && (await tenant.up()).code !== 0) throw new Error("The tenant did not come up before the case.");
      tenant.runs.length = 0;
      [struck, problems] = await tryCase(current, each, stop);
    } catch (error) {
      problems = [messageOf(error)];
    }
    report({
      id: each.id,
      onGuest: each.onGuest,
      outcome: problems.length > 0 ? "failed" : struck ? "passed" : "not-struck",
      problems,
      exits: tenant.runs.map(({ code }) => code),
      seconds: Math.round((performance.now() - startedAt) / 1000),
      transcript: tenant.runs
        .map(({ args, code, stderr }) => `$ hiveforge ${args.join(" ")}\n${stderr}exit ${code}\n`)
        .join("\n"),
    });
    if (problems.length > 0 || each.recovery === "destroy") {
      await discard(current, problems.length > 0);
      current = undefined;
    }
  }
  if (current) await discard(current, true);
}
