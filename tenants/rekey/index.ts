/*
 * Changes the passphrase of a backend. One write, of the backend's `PassphraseChange`, makes the new passphrase the
 * present one. Every later step converts only what is still under a former one, so it can be repeated.
 */
import { actorOf } from "../../audit/author";
import { requireAuditKey } from "../../audit/key";
import { linkSignals } from "../../core/abort";
import { InputError, throwIfAborted } from "../../core/errors";
import { type Environment, homeOf } from "../../core/home";
import { inManagedRun, runIdOf, tellRun } from "../../core/managed-run";
import { Database } from "../../database/database";
import { DATABASE_VARIABLE } from "../../database/settings";
import { hasNoStacks, passphraseError } from "../../engine/settings";
import { stretch } from "../../engine/storage/cipher";
import { type BackendObjects, objectsOf, stacksFolder } from "../../engine/storage/objects";
import { type PassphraseChange, newChange, readChange, writeChange } from "../../engine/storage/passphrase-change";
import { Reencrypter } from "../../engine/storage/reencrypt";
import { withStorage } from "../rollout/storage";
import { replacePassphraseCheck, settleKeys } from "../shared/database-keys";
import { REKEY_LOCK, backendLocks } from "../shared/rekey-guard";
import { recordChange } from "./audit";
import { type Choice, choose } from "./choose";
import { convertConfigFiles, namedConfigFiles, projectConfigFiles } from "./config-files";
import { keepPending, passphraseVariable, storePassphrase } from "./passphrase-file";
import { acquire, whilePaused } from "./pause";
import { convertRollouts } from "./rollouts";
import { type Survey, convertHistory, convertStacks, storedStacks, surveyStacks } from "./stacks";
import {
  type ControlPlanes,
  REKEY_STEPS,
  type RekeyContext,
  type RekeyRequest,
  type RekeyResult,
  type RekeyStep,
} from "./types";

export interface RekeyRun extends Pick<RekeyContext, "env" | "note" | "warn"> {
  id: string;
  signal?: AbortSignal;
  controlPlanes: ControlPlanes;
}

type Outcome = Omit<RekeyResult, "warnings">;

const UNFINISHED = {
  switching:
    "The change is unfinished. Nothing is lost, but no tenant can be changed until the same rekey is run again.",
  finishing: "The change is unfinished: the old passphrase may still open old copies. Run the same rekey again.",
};

function begin({ signal, note }: RekeyContext, step: RekeyStep): void {
  throwIfAborted(signal);
  note(REKEY_STEPS[step]);
}

/** Refuses a machine whose keys are not the backend's, before it changes anything. */
async function check(context: RekeyContext, { present, former, resumed }: Choice): Promise<Survey> {
  const { env, database } = context;
  if (database && !resumed) await settleKeys(database, env);
  const survey = await surveyStacks(context, resumed ? [present, ...former] : former);
  if (!resumed && survey.salts.size === 0 && survey.foreign.length > 0) {
    throw passphraseError("The passphrase opens none of the stacks.", env);
  }
  if (survey.salts.size > 0) requireAuditKey(env, { create: false });
  return survey;
}

function warnOfWhatIsLeft({ env, warn }: RekeyContext, { passphraseFile, skipped }: Outcome): void {
  const variable = passphraseVariable(env);
  if (variable) warn(`Give ${variable} the new passphrase, if you have not yet. The old one is now refused.`);
  if (skipped.length > 0) warn(`These stacks have another passphrase, and keep it: ${skipped.join(", ")}.`);
  const inHome = { HIVEFORGE_HOME: homeOf(env) };
  if (passphraseFile && stacksFolder(env) !== stacksFolder(inHome) && !hasNoStacks(inHome)) {
    const kept = `Their passphrase is kept as ${passphraseFile}.until-TIME.`;
    warn(`The stacks in ${stacksFolder(inHome)} are another backend's, and were not converted. ${kept}`);
  }
}

async function change(context: RekeyContext, request: RekeyRequest, planes: ControlPlanes): Promise<Outcome> {
  const { env, database, objects } = context;
  const named = namedConfigFiles(request);
  const choice = await choose(env, request, await readChange(objects));
  const { present, former, resumed } = choice;

  begin(context, "keys");
  const survey = await check(context, choice);
  let record = resumed ?? (await newChange({ id: `${runIdOf(env)}`, actor: actorOf(env) }, present, former));
  const reencrypter = new Reencrypter(former, { salt: record.salt, key: await stretch(present, record.salt) });
  const advance = (changes: Partial<PassphraseChange>): Promise<void> =>
    writeChange(objects, (record = { ...record, ...changes }));

  begin(context, "pause");
  const switched = await withStorage(env, (rollouts) =>
    whilePaused(context, rollouts, async () => {
      if (!resumed) {
        begin(context, "begin");
        keepPending(env, present);
        await advance({ at: new Date().toISOString() });
      }
      begin(context, "passphrase");
      if (database) await replacePassphraseCheck(database, present);
      const passphraseFile = storePassphrase(env, choice, record.at);

      // Before the stacks, so that a worker with the old passphrase takes no job that it would fail to open.
      begin(context, "control-plane");
      await planes.reencrypt(choice);
      await convertRollouts(rollouts, choice);

      // Config files first, since a project's are recognised by their stacks' old salts.
      begin(context, "stacks");
      const configFiles = await convertConfigFiles(
        [...named, ...projectConfigFiles(request, survey.salts)],
        reencrypter,
      );
      const counts = await convertStacks(context, reencrypter);
      if (record.state === "switching") await advance({ state: "finishing" });
      return { ...counts, passphraseFile, configFiles };
    }),
  );

  begin(context, "audit");
  await recordChange(context, record);
  begin(context, "history");
  const copies = switched.copies + (await convertHistory(context, reencrypter));
  await advance({ state: "done" });

  const outcome = { changedAt: record.at, ...switched, copies, skipped: survey.foreign };
  warnOfWhatIsLeft(context, outcome);
  return outcome;
}

/** With the wrong settings, a rekey would replace the passphrase's file and convert nothing. */
async function requireBackend(env: Environment, database: Database | undefined, planes: ControlPlanes): Promise<void> {
  const objects = objectsOf(env, database);
  if (!objects) {
    const fix = "Use `pulumi stack change-secrets-provider passphrase` on each of its stacks.";
    throw InputError.at(
      "PULUMI_BACKEND_URL",
      `is neither a folder nor hiveforge's database, so only Pulumi can write to it. ${fix}`,
    );
  }
  if ((await storedStacks(objects)).length > 0 || (await readChange(objects)) || (await planes.exist())) return;
  const fix = `Give the settings that \`up\` has. With PostgreSQL, that is ${DATABASE_VARIABLE}.`;
  throw InputError.at(stacksFolder(env) ?? DATABASE_VARIABLE, `holds no stack and no control plane. ${fix}`);
}

export async function rekeyBackend(request: RekeyRequest, run: RekeyRun): Promise<Outcome> {
  // One tenant's log, named for a single run, must not get the records of all.
  const unlocked = inManagedRun({ ...run.env, HIVEFORGE_AUDIT_LOG: undefined }, { id: run.id });
  const database = Database.of(unlocked, { connections: 4 });
  try {
    await requireBackend(unlocked, database, run.controlPlanes);
    const lock = await acquire({ env: unlocked }, backendLocks(unlocked, database), REKEY_LOCK);
    const { signal, unlink } = linkSignals(run.signal, lock.lost);
    const env = tellRun(unlocked, { lock: lock.token });
    const objects = objectsOf(env, database) as BackendObjects;
    try {
      return await change({ ...run, env, database, objects, signal }, request, run.controlPlanes);
    } catch (error) {
      const { state = "done" } = (await readChange(objects).catch(() => undefined)) ?? {};
      if (state !== "done") run.warn(UNFINISHED[state]);
      throw error;
    } finally {
      unlink();
      await lock.release();
    }
  } finally {
    await database?.close();
  }
}
