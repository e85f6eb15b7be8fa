/* A customer's proxy names the server's address in settings of its own, which DNS does not show. */
import { messageOf } from "../../core/errors";
import { poll } from "../../core/retry";
import { domainsOn } from "../../host/domain-records";
import { oldLabel } from "../../spec/move";
import { chooseServer } from "../logins";
import { domainsArriving } from "./data";
import { addressesOf } from "./dns";
import { type MoveRun, endOf } from "./run";

/** For how long a domain behind a proxy must have brought the old server no request. */
const QUIET_SECONDS = 60;
const POLL_MS = 15_000;

async function arrivingAtOld(run: MoveRun, label: string): Promise<string[]> {
  const { operation, options, state } = run;
  const quietSeconds = Math.min(options.drainSeconds ?? QUIET_SECONDS, QUIET_SECONDS);
  try {
    const { plan, login } = await endOf(state, operation.spec, label, oldLabel(label));
    const old = { plan: { ...plan, server: { ...plan.server, label: oldLabel(label) } }, login };
    return await domainsArriving(operation, old, addressesOf(run, label), quietSeconds);
  } catch (error) {
    run.session.signal?.throwIfAborted();
    const fix = "If that server is dead, pass --force.";
    throw new Error(`The old server did not say whether a customer's proxy still uses it. ${fix} ${messageOf(error)}`);
  }
}

/** Waits, for as long as a run may take, until no customer's domain is reached through an old server. */
export async function awaitProxies(run: MoveRun): Promise<void> {
  const { session, operation, options } = run;
  const { spec } = operation;
  const label = run.labels.find((each) => domainsOn(spec, chooseServer(spec, each)).length > 0);
  if (!label) return;
  let problem = "";
  const hasStopped = async (attempt: number): Promise<boolean> => {
    const names = await arrivingAtOld(run, label);
    if (names.length === 0) return true;
    problem =
      `Requests for ${names.join(", ")} still arrive at the old server, which forwards them. Have the origin in the ` +
      `customer's proxy changed to ${addressesOf(run, label).join(" or ")}.`;
    if (attempt === 1 && !options.force) session.note(problem);
    return false;
  };
  const timeoutMs = options.force ? 0 : spec.wallClockCapSeconds * 1000;
  if (!(await poll(hasStopped, { delayMs: POLL_MS, timeoutMs, signal: session.signal }))) throw new Error(problem);
}
