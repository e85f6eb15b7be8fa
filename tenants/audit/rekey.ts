import { actorOf } from "../../audit/author";
import { keyIdOf } from "../../audit/chain";
import { settleAuditKey } from "../../audit/key";
import type { AuditKeys } from "../../audit/key-change";
import { beginKeyChange, chooseKeys, endKeyChange } from "../../audit/key-files";
import { storeOf, tenantsWithDryRunLogs, tenantsWithLogs } from "../../audit/locate";
import { AuditError, AuditLog, type AuditLogOptions } from "../../audit/log";
import { InputError, type Problem, refuseAny, throwIfAborted, unlessThrows } from "../../core/errors";
import { runIdOf } from "../../core/managed-run";
import { retry } from "../../core/retry";
import { enrollmentLogPaths } from "../../enrollment/client";
import { BusyError, lockTenant, requireSlug } from "../../state/tenant-lock";
import { CurrentRecords } from "../stack/current-tenant-records";
import { TenantStacks } from "../stack/tenant-stacks";
import { type Session, withSession } from "../shared/session";
import type { CommonOptions } from "../types";

export interface RekeyAuditOptions extends CommonOptions {
  /** How long to wait for the runs that have a tenant. @default 900 */
  waitSeconds?: number;
}

export interface RekeyAuditResult {
  keyId: string;
  oldKeyId: string;
  /** How many logs are under the new key. */
  logs: number;
  /** Where the new key is now, and the old one. Absent if the key is in `$HIVEFORGE_AUDIT_KEY`, which the caller has to change. */
  keyFile?: string;
  oldKeyFile?: string;
  warnings: string[];
}

/** Only one change of the key runs at a time. */
const LOCK = "hiveforge-audit-key";

type BothKeys = Required<AuditKeys>;

interface Listed {
  log: AuditLog;
  /** The tenant whose runs write to it. */
  slug?: string;
}

/** Every log that the key signs, also those of destroyed tenants. A tenant with a stack must have one. */
async function listLogs({ env, database, backend }: Session, keys: BothKeys): Promise<Listed[]> {
  const common = { key: keys.key, keys: () => keys, run: runIdOf(env), actor: actorOf(env) };
  const open = (tenant: string, more: Pick<AuditLogOptions, "dryRun" | "anchor">): AuditLog =>
    new AuditLog({ ...common, ...more, tenant, store: storeOf(tenant, env, { database, dryRun: more.dryRun }) });
  const stacks = new TenantStacks(backend);
  const slugs = new Set([...(await stacks.slugs()), ...(await tenantsWithLogs(env, database))]);
  const anchorOf = (slug: string): AuditLogOptions["anchor"] => {
    // The listing may be older than a destroy.
    const read = (from: TenantStacks): ReturnType<TenantStacks["state"]> => from.state(slug, { withSecrets: false });
    return async () => (await read(stacks).catch(() => read(new TenantStacks(backend))))?.anchor;
  };
  return [
    ...[...slugs].map((slug) => ({
      log: open(slug, { anchor: anchorOf(slug) }),
      slug: unlessThrows(() => requireSlug(slug)),
    })),
    ...(await tenantsWithDryRunLogs(env, database)).map((slug) => ({ log: open(slug, { dryRun: true }) })),
    ...enrollmentLogPaths(env).map((path) => ({ log: new AuditLog({ ...common, path, tenant: "enrollment" }) })),
  ];
}

/** For `catch`. A dry run's log is no evidence, so one that is damaged holds nothing up. */
function skipIfDryRun({ warn }: Session, log: AuditLog): (error: unknown) => void {
  return (error) => {
    if (!(error instanceof AuditError && log.isDryRun)) throw error;
    warn(`The log of dry runs ${log.path} cannot be continued, and stays as it is. ${error.message}`);
  };
}

/** A log that is left under the old key could not be verified afterwards. */
async function refuseUnusable(session: Session, logs: readonly Listed[], { next }: BothKeys): Promise<void> {
  const problems: Problem[] = [];
  for (const { log } of logs) {
    throwIfAborted(session.signal);
    if (await log.hasRetired(keyIdOf(next))) {
      throw InputError.at("HIVEFORGE_NEW_AUDIT_KEY", "was the audit key before, and is retired. Give a new one.");
    }
    await log
      .append()
      .catch(skipIfDryRun(session, log))
      .catch((error: unknown) => {
        if (!(error instanceof AuditError)) throw error;
        problems.push({ path: log.tenant, message: error.message });
      });
  }
  refuseAny(problems);
}

/** It takes the tenant's lock, since a run on a machine without the new key could log nothing more. */
async function changeKeyOf(session: Session, { log, slug }: Listed, next: string): Promise<void> {
  const lock = slug === undefined ? undefined : await lockTenant(slug, "audit rekey", session.env, session.database);
  try {
    await log.changeKey(next).catch(skipIfDryRun(session, log));
  } finally {
    await lock?.release();
  }
}

/** An altered log stops no change, since a stolen key is both a cause of one and the reason for the change. */
async function warnIfAltered({ warn, signal }: Session, log: AuditLog): Promise<void> {
  if (log.isDryRun) return;
  const { verdict, message } = await log.verifyChain(async () => throwIfAborted(signal));
  if (verdict === "altered") warn(`${message} The new key does not mend that.`);
}

/** Goes on until no log is left, as a run may begin one meanwhile. Busy tenants come last. */
async function changeAll(session: Session, keys: BothKeys, waitSeconds: number): Promise<number> {
  const { signal, note } = session;
  const [done, awaited] = [new Set<string>(), new Set<string>()];
  const pass = async (): Promise<number> => {
    const left = (await listLogs(session, keys)).filter(({ log }) => !done.has(log.path));
    let busy: BusyError | undefined;
    for (const listed of left) {
      throwIfAborted(signal);
      try {
        await changeKeyOf(session, listed, keys.next);
        done.add(listed.log.path);
        await warnIfAltered(session, listed.log);
      } catch (error) {
        if (!(error instanceof BusyError)) throw error;
        busy = new BusyError(
          `${error.message} Then run this again, to finish the change of the audit key.`,
          error.holder,
        );
        if (!awaited.has(listed.log.tenant)) note(`Waiting for the run that has ${listed.log.tenant}.`);
        awaited.add(listed.log.tenant);
      }
    }
    if (busy) throw busy;
    return left.length === 0 ? done.size : pass();
  };
  const retryIf = (error: unknown): boolean => error instanceof BusyError;
  return retry(pass, { retryIf, delayMs: 2000, timeoutMs: waitSeconds * 1000, signal });
}

/** Tenants' records are signed with the key too. One that fails here is rebuilt by its next reader. */
async function rebuildRecords(session: Session, next: string): Promise<void> {
  const { env, backend } = session;
  const sources = { ...session, env: { ...env, HIVEFORGE_AUDIT_KEY: next }, stacks: new TenantStacks(backend) };
  const slugs = backend.isReadDirectly ? await sources.stacks.slugs() : [];
  const records = await CurrentRecords.open(sources, slugs);
  for (const slug of slugs) if (!session.signal?.aborted) await records.of(slug).catch(() => undefined);
}

async function rekey(session: Session, waitSeconds: number): Promise<RekeyAuditResult> {
  const { env, database, warnings } = session;
  const keys = chooseKeys(env);
  if (database) await settleAuditKey(database, env);
  await refuseUnusable(session, await listLogs(session, keys), keys);
  await beginKeyChange(keys, env, database);
  const logs = await changeAll(session, keys, waitSeconds);
  const files = endKeyChange(keys, env);
  await rebuildRecords(session, keys.next);
  return { keyId: keyIdOf(keys.next), oldKeyId: keyIdOf(keys.key), logs, ...files, warnings };
}

/**
 * Changes the audit key for every log of the installation. Old records stay as they are, and the new key verifies them.
 * The new key is `$HIVEFORGE_NEW_AUDIT_KEY`, or else is made. If this is interrupted, all goes on working here, and
 * calling it again finishes the change.
 * @throws InputError, with nothing changed, if a log cannot be continued. BusyError if a tenant stays busy.
 */
export function rekeyAudit({ waitSeconds = 900, ...options }: RekeyAuditOptions = {}): Promise<RekeyAuditResult> {
  // One tenant's log, named for a single run, says nothing of the others.
  const env = { ...(options.env ?? process.env), HIVEFORGE_AUDIT_LOG: undefined };
  return withSession({ ...options, env }, async (session) => {
    // Before the lock, which would make a home where there is none.
    chooseKeys(env);
    const lock = await lockTenant(LOCK, "audit rekey", session.env, session.database);
    return rekey(session, waitSeconds).finally(() => lock.release());
  });
}
