/** A case of `move`: the run that meets the fault, one command to finish or abandon it, and what must then hold. */
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { CloudName } from "../../spec/types";
import { listClouds } from "./clouds";
import { prepareFault } from "./faults";
import { CATALOGUES, type Tenant } from "./tenant";
import type { Trial } from "./trial";
import type { Case } from "./types";
import { servingProblems, verifyLive } from "./verify";

const APP = "docker ps -q --filter label=com.docker.compose.service=app";
const WRITES = "/var/lib/docker/volumes/*_data/_data";

const otherCloud = (cloud: CloudName): CloudName => (cloud === "linode" ? "hetzner" : "linode");

/** Writes into the volume of whichever app runs. Answers with what was written, once for each such app. */
async function write({ world, tenant }: Trial): Promise<string[]> {
  const script = `[[ -z $(${APP}) ]] || { cd ${WRITES} && echo ${randomUUID()} | tee -a writes; }`;
  return ((await world.consoles?.(tenant, script)) ?? []).filter(Boolean);
}

async function leftAt(tenant: Tenant, cloud: CloudName): Promise<string[]> {
  const { instances, firewalls, keys } = await listClouds(tenant, cloud);
  return [...instances, ...firewalls, ...keys].map(({ id }) => `${id} is left at ${cloud}.`);
}

export async function tryMove(trial: Trial, each: Case): Promise<[struck: boolean, problems: string[]]> {
  const { world, tenant, leaks } = trial;
  const [from, oldInstance] = [{ cloud: tenant.cloud, values: tenant.values }, (await listClouds(tenant)).instances[0]];
  const before = await write(trial);
  tenant.cloud = otherCloud(from.cloud);
  const { plans, images } = CATALOGUES[tenant.cloud];
  tenant.values = { ...from.values, plan: plans[0], image: images[1] };

  const fault = await prepareFault(trial, each);
  let struck: boolean;
  try {
    await tenant.move();
  } finally {
    struck = (await fault.remove()) && tenant.lastRun?.code !== 0;
  }
  leaks.noteState();
  const unattended = await servingProblems(tenant);
  const meanwhile = await write(trial);

  const isAbandoned = each.recovery === "abandon";
  const { code } = await tenant.move(isAbandoned ? ["--abandon"] : []);
  if (isAbandoned) Object.assign(tenant, from);
  const [listed, left] = [await listClouds(tenant), await leftAt(tenant, otherCloud(tenant.cloud))];
  const kept = await world.console?.(tenant, `cat ${WRITES}/writes`);
  await tenant.up();
  const failures = {
    [`${before.length} apps ran before the move.`]: before.length !== 1,
    [`${meanwhile.length} apps ran before the recovery.`]: meanwhile.length !== 1,
    [`The recovery's exit code is ${code}.`]: code !== 0,
    "A write is lost.": [...before, ...meanwhile].some((text) => !kept?.includes(text)),
    "An `up` afterwards changed the clouds.": !isDeepStrictEqual(await listClouds(tenant), listed),
  };
  const problems = [...unattended, ...left, ...Object.keys(failures).filter((failure) => failures[failure])];
  return [struck, [...problems, ...(await verifyLive(trial, isAbandoned ? oldInstance?.id : undefined))]];
}
