import { anchorAt } from "../../audit/anchored-log";
import { claimsOf } from "../../audit/chain";
import { openTenantLog, rememberLogPath, storeOf } from "../../audit/locate";
import { AuditError, type AuditLog, type Verdict } from "../../audit/log";
import { RESTART } from "../../audit/records";
import { type Traces, tracesOf } from "../../audit/snapshot";
import { InputError, throwIfAborted } from "../../core/errors";
import { adoptAuditKey } from "../shared/database-keys";
import { type Session, noSuchTenant, refuseIfPulumiRuns, withSession, withTenantLock } from "../shared/session";
import { replaceAnchors } from "../stack/edits";
import type { CommonOptions } from "../types";

export interface RestartLogOptions extends CommonOptions {
  /** What happened, for the record. */
  reason?: string;
  /** With a database: makes this machine's audit key the database's. Every other tenant's log then needs a restart too. */
  newKey?: boolean;
}

export interface RestartLogResult extends Verdict {
  tenant: string;
  path: string;
  /** Where the rest of the old log is kept, if anything was left. */
  kept?: string;
}

const remainsOf = ({ env, database }: Session, slug: string): Promise<Traces> =>
  tracesOf(storeOf(slug, env, { database }));

async function requireTenant(session: Session, slug: string): Promise<void> {
  if ((await session.stacks.slugs()).includes(slug) || (await remainsOf(session, slug)).hasAny) return;
  throw noSuchTenant(slug);
}

/** A torn line and a lost checkpoint are no loss of the log: the next append records them and goes on. */
async function refuseIfUsable(log: AuditLog, { ok, verdict, message }: Verdict): Promise<void> {
  const mendsItself = verdict === "torn" || verdict === "no-checkpoint";
  const canGoOn = (): Promise<boolean> =>
    log.append().then(
      () => true,
      (error: unknown) => (error instanceof AuditError ? false : Promise.reject(error)),
    );
  if (ok || (mendsItself && (await canGoOn()))) {
    throw InputError.at("tenant", `The log of ${log.tenant} is not lost, so it was not restarted. ${message}`);
  }
}

async function restart(session: Session, slug: string, reason: string | undefined): Promise<RestartLogResult> {
  const { env, database } = session;
  await requireTenant(session, slug);
  const stack = await session.stacks.find(slug);
  if (stack) await refuseIfPulumiRuns(session, stack);
  const state = stack && (await stack.read()).of(slug);
  let anchor = state?.anchor;
  const { savedHead, checkpoint } = await remainsOf(session, slug);
  const owner = claimsOf(checkpoint).tenant;
  if (env.HIVEFORGE_AUDIT_LOG && owner !== undefined && owner !== slug) {
    throw InputError.at("HIVEFORGE_AUDIT_LOG", `names the log of ${owner}. Unset it, or name a file for ${slug}.`);
  }
  const log = openTenantLog(slug, env, { database, secrets: state?.keyring?.values, anchor: async () => anchor });
  const before = await log.verifyChain();
  await refuseIfUsable(log, before);
  if (stack) await session.backend.requireEngine();
  throwIfAborted(session.signal);

  // A restart that was cut short has begun the chain, and only the stack is left to do.
  const last = await log.findLast(() => true);
  const isBegun = anchor && last?.kind === RESTART && last.stack_sig === anchor.sig;
  if (!isBegun) {
    const newest = savedHead && savedHead.seq > (anchor?.seq ?? -1) ? savedHead : anchor;
    const head = newest && { seq: newest.seq, sig: newest.sig, key_id: newest.keyId };
    await log.restart({ last_head: head, stack_sig: anchor?.sig, verdict: before.verdict, reason });
  }
  if (env.HIVEFORGE_AUDIT_LOG) rememberLogPath(slug, log.path, env);
  const record = await log.findLast(({ kind }) => kind === RESTART);
  if (!record) throw new AuditError("missing", `The new log ${log.path} is gone already. Run this again.`);
  const restarted = (anchor = anchorAt(log, record));
  if (stack && state) await stack.edit((editor) => replaceAnchors(editor, state, restarted));
  return { ...(await log.verifyChain()), tenant: slug, path: log.path, kept: record.kept as string | undefined };
}

/**
 * For a log, or an audit key, that is lost for good: keeps what is left of the log, starts a new chain that records the
 * loss, and gives the tenant's stack the new head. The verdict is `restarted` from then on. It runs no program and
 * asks no server, and can be run again if it is interrupted.
 * @throws InputError if the log is not lost, and BusyError if another run has the tenant. Nothing is changed then.
 */
export async function restartAuditLog(slug: string, options: RestartLogOptions = {}): Promise<RestartLogResult> {
  if (options.newKey) {
    await withSession(options, async (session) => {
      await requireTenant(session, slug);
      if (session.database) await adoptAuditKey(session.database, session.env);
    });
  }
  return withTenantLock(slug, "audit restart", options, (session) => restart(session, slug, options.reason));
}
