/** A case of `spares fill`, or of an `up` that takes a spare. Each is the whole life of a tenant. */
import { listClouds } from "./clouds";
import { prepareFault } from "./faults";
import type { Tenant } from "./tenant";
import type { Trial } from "./trial";
import type { Case } from "./types";
import { verifyGone, verifyLive } from "./verify";

const SPARES = "hf-hiveforge-spare-";
const SPARE_STACK = /stacks\/hiveforge\/hiveforge-spare-\w+\.json$/;

/** Whether the clouds and the backend hold just so many whole spares. */
async function spareProblems(tenant: Tenant, wanted: number): Promise<string[]> {
  const { instances, firewalls, keys } = await listClouds(tenant, tenant.cloud, SPARES);
  const counts = {
    instances: instances.length,
    firewalls: firewalls.length,
    stacks: (await tenant.storage.contents()).filter(([place]) => SPARE_STACK.test(place)).length,
    ...(tenant.cloud === "hetzner" && { keys: keys.length }),
  };
  return Object.entries(counts).flatMap(([kind, count]) =>
    count === wanted ? [] : [`Spares have ${count} ${kind}, where there should be ${wanted}.`],
  );
}

export async function trySpares(trial: Trial, each: Case): Promise<[struck: boolean, problems: string[]]> {
  const { tenant, leaks } = trial;
  const isTake = each.operation === "take";
  const failureOf = (command: string, { code }: { code: number }): string[] =>
    code === 0 ? [] : [`The exit code of ${command} is ${code}.`];
  if (isTake && (await tenant.fill()).code !== 0) throw new Error("The spare was not built before the case.");

  const fault = await prepareFault(trial, each);
  let struck: boolean;
  try {
    await (isTake ? tenant.up(each.rollback ? [] : ["--no-rollback"]) : tenant.fill());
  } finally {
    struck = await fault.remove();
  }
  leaks.noteState();

  const problems = isTake ? [] : [...failureOf("the fill", await tenant.fill()), ...(await spareProblems(tenant, 1))];
  // A spare that an order had begun to take may be lost, but one that a fill has made must be taken.
  const spare = isTake ? undefined : (await listClouds(tenant, tenant.cloud, SPARES)).instances[0];
  problems.push(...failureOf("the `up`", await tenant.up()));
  await tenant.drain();
  problems.push(...(await verifyLive(trial, spare?.id)), ...(await spareProblems(tenant, 0)));
  await tenant.destroy();
  return [struck, [...problems, ...(await verifyGone(trial))]];
}
