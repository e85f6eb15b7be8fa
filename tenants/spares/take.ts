/*
 * Gives a new tenant the servers of a spare, with no launch of the engine. Under the spare's lock:
 *
 * 1. Its stack is marked as taken. From then on nobody else can take it, and a fill deletes it if this run dies.
 * 2. Its servers get the tenant's name and keys, in the place of the pool's.
 * 3. The tenant's stack is written. The servers are now in both stacks, and a fill would only remove the spare's.
 * 4. The spare's stack is removed.
 */
import { anchorAt, openAnchoredLog } from "../../audit/anchored-log";
import { CLOUDS, createdServers } from "../../clouds";
import { sshKeyName } from "../../components/resource-names";
import { messageOf } from "../../core/errors";
import { type KeyPair, keyPairFromSeed, seedFromPassword } from "../../core/key-pair";
import { eraseStack, writeEdited } from "../../engine/storage/direct-edit";
import type { BackendObjects } from "../../engine/storage/objects";
import { fullNameOf } from "../../engine/storage/storage";
import { catchUpPhase, handoverPhase } from "../../host/phases/spare";
import type { Phase } from "../../host/steps";
import type { StoredSpare } from "../../spec/spare";
import type { TenantSpec } from "../../spec/types";
import { type Login, connect } from "../../ssh/client";
import { runPhase } from "../../ssh/run-phase";
import { recordHelperScript, stepFailure } from "../../state/journal";
import { BusyError, type TenantLock } from "../../state/tenant-lock";
import { allEnded } from "../rollout/in-turns";
import { type Session, confirmLock } from "../shared/session";
import { newPassword } from "../stack/edits";
import type { TenantState } from "../stack/state";
import type { Run } from "../up/start-and-end";
import { fitOf } from "./fit";
import { loginOf, whyUnlisted, withSecrets } from "./inspect";
import { findSpares, isUsable, readSpare } from "./list";
import { withSpareLock } from "./lock";
import { type NewTenant, acceptedSpecOf, giveToTenant } from "./tenant-stack";

const ANSWER_MS = 4000;
/** After this many spares have let an order down, it is built as usual. */
const MAX_FAILURES = 3;

/** Ends what is still running on a spare's servers beside the engine. */
export type EndCatchUp = () => Promise<void>;

interface Taking {
  run: Run;
  objects: BackendObjects;
  name: string;
  stored: StoredSpare;
  state: TenantState;
}

/** The spare stays out of the tenant's stack, so the order can go on without it. */
class UnusableError extends Error {}

async function runRecorded(
  { log }: Run,
  server: string,
  login: Login,
  script: Phase,
  signal?: AbortSignal,
): Promise<void> {
  const steps = await runPhase(login, script, { signal });
  await recordHelperScript(log, { server, phase: "spare" }, script, steps);
  const failure = steps.length > 0 ? stepFailure(steps) : `${server} reported no step.`;
  if (failure) throw new Error(failure);
}

/** It changes nothing, so a spare is not lost to a wrong token or to a network that is down. */
async function requireAlive({ run, state }: Taking): Promise<void> {
  const answering = createdServers(run.spec).map(async ({ label }) =>
    (await connect(loginOf(state, label), ANSWER_MS)).end(),
  );
  const listing = whyUnlisted(run.session, state).then((fault) => {
    if (fault) throw new Error(fault);
  });
  await Promise.all([listing, ...answering]);
}

async function handOver({ run, objects, name, stored, state }: Taking, key: KeyPair): Promise<void> {
  const { session, spec } = run;
  await writeEdited({ objects, env: session.env }, { from: name }, (editor) =>
    editor.setProperty(acceptedSpecOf(state), "spare", { ...stored, takenBy: spec.slug }),
  );
  await allEnded(
    createdServers(spec).map((server) => {
      const inCloud = [state.spec as TenantSpec, spec].map((each) => `${CLOUDS[server.cloud].labels(each, server)[0]}`);
      const script = handoverPhase(name, { spec, server, tenantKey: key.publicKey }, inCloud);
      return runRecorded(run, server.label, loginOf(state, server.label), script);
    }),
  );
}

/** A failure here costs only time: the phases fetch what is missing. */
function startCatchUp({ run, stored, state }: Taking, { privateKey }: KeyPair): EndCatchUp {
  const stop = new AbortController();
  const running = Promise.allSettled(
    createdServers(run.spec).map(({ label }) => {
      const login = { ...loginOf(state, label), privateKey };
      return runRecorded(run, label, login, catchUpPhase(stored.images[label] ?? []), stop.signal);
    }),
  );
  return async () => {
    stop.abort();
    await running;
  };
}

/** Both logs say so. The spare's may be on another machine, which stops nothing. */
async function recordTaking({ run, name, stored, state }: Taking): Promise<Pick<NewTenant, "anchor" | "origin">> {
  const { session, log, spec } = run;
  const servers = createdServers(spec).map(({ label, cloud }) => {
    return { label, cloud, id: `${state.instance(label)?.id}`, host_key: loginOf(state, label).hostKey };
  });
  const entry = { kind: "operation", operation: "spare", event: "taken" };
  const head = await log.append({
    ...entry,
    ...{ spare: name, pool: stored.pool, built_at: stored.createdAt, spare_log: state.anchor, servers },
  });
  await openAnchoredLog(
    name,
    state.anchor,
    { ...session.env, HIVEFORGE_AUDIT_LOG: undefined },
    { database: session.database },
  )
    .then((own) => own.append({ ...entry, taken_by: spec.slug }))
    .catch(() => undefined);
  const hostKeys = Object.fromEntries(servers.map(({ cloud, id, host_key: key }) => [`${cloud} ${id}`, key]));
  return { anchor: anchorAt(log, head), origin: { name, hostKeys } };
}

async function take(
  run: Run,
  objects: BackendObjects,
  name: string,
  lock: TenantLock,
): Promise<EndCatchUp | undefined> {
  const { session, stack, spec, defaulted, log } = run;
  const found = await readSpare(session, name, true);
  if (!found?.stored || !isUsable(found)) return undefined;
  // An engine that is still at work on its stack would write that again.
  if ((await session.backend.plainHolders(fullNameOf(name))).has(fullNameOf(name))) return undefined;
  const unusable = (cause: unknown): never => {
    throw new UnusableError(messageOf(cause), { cause });
  };
  const state = await withSecrets(session, name).catch(unusable);
  const taking = { run, objects, name, stored: found.stored, state };
  await requireAlive(taking).catch(unusable);

  const keyPassword = newPassword(state, sshKeyName(`${state.name}`));
  const key = keyPairFromSeed(Buffer.from(seedFromPassword(keyPassword), "base64"));
  log.addSecrets([key.privateKey]);
  await confirmLock(lock);
  session.note(`Taking the spare ${name}.`);
  await handOver(taking, key).catch(unusable);
  const tenant = { spec, defaulted, keyPassword, ...(await recordTaking(taking)) };
  await confirmLock(lock);
  await writeEdited({ objects, env: session.env }, { from: name, to: stack.name }, (editor) =>
    giveToTenant(editor, state, tenant),
  );
  stack.exists = true;
  const endCatchUp = startCatchUp(taking, key);
  await eraseStack(objects, name).catch((error: unknown) =>
    session.warn(`The stack of ${name} is left, and the next \`spares fill\` removes it. ${messageOf(error)}`),
  );
  return endCatchUp;
}

/** Does step 4 for a run that died before it. */
async function forgetTakenSpare({ backend: { objects } }: Session, tenant: TenantState): Promise<void> {
  const origin = tenant.dynamic("Charter")?.fromSpare;
  if (origin && objects && !tenant.dynamic("Healthy")) await eraseStack(objects, origin.name);
}

/** Takes the oldest spare that fits a new tenant, if there is one. */
export async function takeSpare(run: Run): Promise<EndCatchUp | undefined> {
  const { session, stack, spec, options } = run;
  const { objects } = session.backend;
  await forgetTakenSpare(session, run.before);
  // A spare has not enrolled, and its first contact was taken on trust.
  if (!objects || stack.exists || options.spare === false || spec.enrollment === "required") return undefined;
  const usable = (await findSpares(session)).filter(isUsable);
  if (usable.length === 0 || createdServers(spec).length === 0) return undefined;
  const fit = fitOf(spec);
  let failures = 0;
  for (const { name } of usable.filter(({ stored }) => stored?.fit === fit)) {
    if (session.signal?.aborted || failures >= MAX_FAILURES) break;
    try {
      const taken = await withSpareLock(session, name, "take", (lock) => take(run, objects, name, lock));
      if (taken) return taken;
    } catch (error) {
      if (error instanceof BusyError) continue;
      if (!(error instanceof UnusableError)) throw error;
      if (session.signal?.aborted) break;
      failures++;
      session.warn(
        `The spare ${name} was passed over. ${error.message} \`hiveforge spares fill\` replaces a dead one.`,
      );
    }
  }
  if (!session.signal?.aborted) session.note("No spare that fits this tenant is free, so its servers are built.");
  return undefined;
}
