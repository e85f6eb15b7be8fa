import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { ChainStore } from "../audit/chain-store";
import { checkpointPath } from "../audit/file-snapshot";
import { isSlug, logPath, openLogFile, storeOf } from "../audit/locate";
import { AuditError, type AuditLog } from "../audit/log";
import type { Anchor } from "../audit/records";
import { tracesOf } from "../audit/snapshot";
import { InputError } from "../core/errors";
import type { Environment } from "../core/home";
import { usesDatabase } from "../database/settings";
import { labDatabase } from "../lab/environment";
import { labHome } from "../lab/paths";
import { stackAnchor, tenantAuditLog } from "../tenants/audit/verify";
import type { Invocation } from "./invocation";

export interface LogFlags {
  lab?: boolean;
  log?: string;
  dryRun?: boolean;
}

/** The log that `audit` was asked about. Looking makes no key and no file. */
export async function findLog({ env }: Invocation, slug: string | undefined, flags: LogFlags): Promise<AuditLog> {
  if (slug !== undefined && flags.log === undefined) return tenantLog(slug, env, flags);
  if (slug === undefined && flags.log !== undefined)
    return fileLog(flags.log, flags.lab ? [inLab(env)] : [env, inLab(env)]);
  throw InputError.at("usage", "Give either a TENANT or --log FILE.");
}

/** The settings under which the lab's logs and key are found, whether or not it runs. */
export function inLab(env: Environment): Environment {
  if (labHome(env) === env.HIVEFORGE_HOME) return env;
  // The lab's stacks and their passphrase are where its home has them by default.
  const own = Object.entries(env).filter(([name]) => !name.startsWith("PULUMI_"));
  return { ...Object.fromEntries(own), ...labDatabase(env), HIVEFORGE_HOME: labHome(env) };
}

/** A checkpoint without its log counts too: `verify` must report that, not call it a mistyped path. */
function hasTrace(path: string): boolean {
  return existsSync(path) || existsSync(checkpointPath(path));
}

async function tenantLog(slug: string, env: Environment, flags: LogFlags): Promise<AuditLog> {
  const settingsFor = ({ lab, dryRun }: LogFlags): Environment => ({
    ...(lab ? inLab(env) : env),
    ...(dryRun && { HIVEFORGE_AUDIT_LOG: undefined }),
  });
  const storeAt = (place: LogFlags): ChainStore => storeOf(slug, settingsFor(place), { dryRun: place.dryRun });
  const hasLog = async (place: LogFlags): Promise<boolean> => (await tracesOf(storeAt(place))).hasAny;
  const here = settingsFor(flags);
  // A tenant that has a stack must have a log.
  if ((await hasLog(flags)) || (!flags.dryRun && (await stackAnchor(slug, here)))) {
    return tenantAuditLog(slug, { env: here, dryRun: flags.dryRun });
  }

  const elsewhere: [LogFlags, string][] = [
    [{}, "A live tenant has one: leave out --lab and --dry-run."],
    [{ lab: true }, "The lab has one: use --lab."],
    [{ dryRun: true }, "A dry run has left one: use --dry-run."],
  ];
  let advice: string | undefined;
  for (const [place, hint] of elsewhere) {
    // Whoever asks about the lab has not asked for the live database to be touched.
    if (flags.lab && !place.lab && usesDatabase(env)) continue;
    advice ??= (await hasLog(place).catch(() => false)) ? hint : undefined;
  }
  advice ??= "Check the slug: `hiveforge status` lists the tenants.";
  throw InputError.at(slug, `there is no audit log at ${storeAt(flags).name}. ${advice}`);
}

/** The newest head that the backend has of a tenant, with or without a stack. */
async function knownHead(slug: string, given: Environment): Promise<Anchor | undefined> {
  const env = { ...given, HIVEFORGE_AUDIT_LOG: undefined };
  const anchor = await stackAnchor(slug, env);
  const saved = (await tracesOf(storeOf(slug, env))).savedHead;
  return saved && saved.seq > (anchor?.seq ?? -1) ? saved : anchor;
}

/** Opens a log so that it is checked against its tenant's stack. A dry run's log is exempt, unless it is at the real log's path. */
async function openAnchored(path: string, env: Environment): Promise<AuditLog> {
  const log = await openLogFile(path, env);
  if (!isSlug(log.tenant)) return log;
  const isDryRun = (await log.findLast(() => true))?.dry_run === true;
  if (isDryRun && resolve(path) !== logPath(log.tenant, { ...env, HIVEFORGE_AUDIT_LOG: undefined })) return log;
  return openLogFile(path, env, (slug) => knownHead(slug, env));
}

/** Opens the file with the key of whichever home signed it, or else with the first that has a key. */
async function fileLog(path: string, homes: readonly Environment[]): Promise<AuditLog> {
  if (!hasTrace(path)) throw InputError.at("--log", `there is no file ${path}. Check the path.`);
  if (statSync(path, { throwIfNoEntry: false })?.isFile() === false) {
    throw InputError.at("--log", `${path} is not a file. Name the log itself, such as acme.jsonl.`);
  }
  let fallback: AuditLog | undefined;
  let noKey: AuditError | undefined;
  for (const env of homes) {
    try {
      const log = await openAnchored(path, env);
      if (await log.head()) return log;
      fallback ??= log;
    } catch (error) {
      if (!(error instanceof AuditError) || error.problem !== "no-key") throw error;
      noKey ??= error;
    }
  }
  if (fallback) return fallback;
  throw noKey;
}
