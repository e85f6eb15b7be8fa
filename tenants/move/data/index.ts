/** The part of a move that happens on the two servers. Every call is audited, can be repeated, and throws if it fails. */
import * as phases from "../../../host/move/phases";
import type { Phase } from "../../../host/steps";
import { runs } from "../../../spec/roles";
import { factsOf, failedStep } from "../../../ssh/run-phase";
import { stepFailure } from "../../../state/journal";
import type { Operation } from "../../shared/audited-operation";
import { confirmLock } from "../../shared/session";
import type { Copied, DataSurvey, End, Pair, Serving, Switched } from "./types";

export type * from "./types";

async function runOn(operation: Operation, { plan, login }: End, phase: Phase): Promise<Record<string, string>> {
  await confirmLock(operation.session.lock);
  const steps = await operation.run(plan.server, login, phase);
  const failed = failedStep(steps);
  if (failed) throw new Error(`${plan.server.label} (${login.host}): ${stepFailure(steps)}\n${failed.output}`);
  return factsOf(steps);
}

async function resultOf<T>(operation: Operation, end: End, phase: Phase, otherwise: T): Promise<T> {
  const { result } = await runOn(operation, end, phase);
  return result ? (JSON.parse(result) as T) : otherwise;
}

/** Gives the old server its way to the new one. A run of hardening on the new one takes that away. */
async function link({ operation, from, to }: Pair): Promise<void> {
  const { host, port, hostKey } = to.login;
  if (!hostKey) throw new Error(`The host key of the new server at ${host} is not known, so nothing is sent to it.`);
  const { publicKey = "" } = await runOn(operation, from, phases.linkOldPhase(from.plan, { host, port, hostKey }));
  await runOn(operation, to, phases.linkNewPhase(to.plan, { address: from.login.host, publicKey }));
}

/** Changes nothing. */
export function surveyData(operation: Operation, from: End): Promise<DataSurvey> {
  return resultOf(operation, from, phases.surveyPhase(from.plan), {
    bytes: 0,
    files: 0,
    architecture: "",
    leftOut: [],
  });
}

/** Gives the new server the certificates, the ACME accounts and the VPN's key. Call it between its `services` and its `tls`. */
export async function seed(pair: Pair): Promise<void> {
  const { operation, from, to } = pair;
  await link(pair);
  await runOn(operation, from, phases.seedPhase());
  if (runs(to.plan.server.role, "vpn")) await runOn(operation, to, phases.vpnPhase(to.plan));
}

/** Brings the images over, makes the app's containers without starting them, and copies until the rest is small. */
export async function copyData(pair: Pair): Promise<Copied> {
  const { operation, from, to } = pair;
  await link(pair);
  if (runs(to.plan.server.role, "app")) {
    await runOn(operation, from, phases.imagesPhase());
    await runOn(operation, to, phases.createPhase(to.plan));
  }
  return resultOf(operation, from, phases.copyPhase(), { seconds: 0, passes: 0 });
}

/**
 * Holds the visitors, stops the old app, copies the rest, starts and proves the new app, and forwards to it. The old
 * server does that by itself, so it ends with one app serving whatever becomes of this process.
 */
export function switchOver({ operation, from }: Pair): Promise<Switched> {
  return resultOf(operation, from, phases.switchPhase(from.plan), { heldSeconds: 0 });
}

/** Asks the old server, whose answer is the one that counts. */
export async function whoServes(operation: Operation, from: End): Promise<Serving> {
  return (await resultOf<{ serving: Serving }>(operation, from, phases.statePhase(), { serving: "old" })).serving;
}

/**
 * Has the old server serve again, with whatever the new app has written. It needs no login to the new server.
 * @param isNewGone The new server no longer exists, so what it wrote is given up.
 */
export async function takeBack(operation: Operation, from: End, { isNewGone = false } = {}): Promise<void> {
  await runOn(operation, from, phases.takeBackPhase(from.plan, isNewGone));
}

/** The customer's domains whose requests still come to the old server, from a proxy. */
export function domainsArriving(
  operation: Operation,
  from: End,
  newAddresses: readonly string[],
  quietSeconds: number,
): Promise<string[]> {
  return resultOf(operation, from, phases.arrivalsPhase(newAddresses, quietSeconds), []);
}

/** Removes all that a move put on this server. The old one then forwards no more, but an app that has moved away stays stopped. */
export async function cleanUp(operation: Operation, end: End): Promise<void> {
  await runOn(operation, end, phases.cleanUpPhase());
}
