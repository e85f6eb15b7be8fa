import { existsSync, readdirSync } from "node:fs";
import { basename, extname, join, resolve } from "node:path";
import { InputError } from "../core/errors";
import { ifPresent, readIfPresent, replaceFile } from "../core/files";
import { type Environment, homeOf, privateFolder } from "../core/home";
import { managedRunOf, runIdOf } from "../core/managed-run";
import { Database } from "../database/database";
import { DATABASE_VARIABLE, isOurBackend } from "../database/settings";
import { savedHeadKey } from "./anchor";
import { actorOf } from "./author";
import { backendFolder } from "./backend-folder";
import { Chain, claimsOf, isTenantName } from "./chain";
import type { ChainStore } from "./chain-store";
import { DatabaseStore, chainedTenants } from "./database-store";
import { FileSnapshot, checkpointPath } from "./file-snapshot";
import { fileStore } from "./file-store";
import { auditKeys, requireAuditKey } from "./key";
import type { AuditKeys } from "./key-change";
import { AuditLog, type AuditLogOptions } from "./log";
import type { Anchor } from "./records";
import { type Snapshot, sampleOf, withSnapshot } from "./snapshot";

const SAFE_SLUG = /^[a-z0-9][a-z0-9_-]{0,199}$/i;

export interface TenantLogOptions extends Pick<AuditLogOptions, "run" | "secrets" | "dryRun" | "anchor"> {
  /** Whether to make the operator's key if there is none. @default true */
  createKey?: boolean;
  /** The connections to use. @default its own, where `env` names a database */
  database?: Database;
}

export const isSlug = (name: string): boolean => SAFE_SLUG.test(name);

function checked(slug: string): string {
  if (isSlug(slug)) return slug;
  throw InputError.at("tenant", `${JSON.stringify(slug)} is not a tenant's slug: use letters, digits and hyphens.`);
}

function tenantFile(slug: string, extension: "jsonl" | "path", env: Environment): string {
  return join(homeOf(env), "audit", `${checked(slug)}.${extension}`);
}

const dryRunHome = (env: Environment): Environment => ({ ...env, HIVEFORGE_HOME: join(homeOf(env), "dry-run") });

/** Where a tenant's log is kept. A dry run's is apart from the real tenant's. */
export function storeOf(slug: string, env: Environment, options: TenantLogOptions = {}): ChainStore {
  const { dryRun = false, database = Database.of(env) } = options;
  if (!database && !dryRun && isOurBackend(env.PULUMI_BACKEND_URL)) {
    const finding =
      "is not set, though PULUMI_BACKEND_URL names hiveforge's stacks in a database, where their logs are too.";
    throw InputError.at(DATABASE_VARIABLE, `${finding} Export it, or unset both.`);
  }
  if (!database || (dryRun && env.HIVEFORGE_AUDIT_LOG)) {
    if (dryRun) return fileStore(logPath(slug, dryRunHome(env)));
    return fileStore(logPath(slug, env), savedHeadPath(slug, env));
  }
  if (env.HIVEFORGE_AUDIT_LOG) {
    throw InputError.at(
      "--audit-log",
      "With HIVEFORGE_DATABASE_URL the log is kept in the database, where every machine finds it. Drop this and " +
        "HIVEFORGE_AUDIT_LOG; `hiveforge audit export` writes the log to a file.",
    );
  }
  return new DatabaseStore(database, [checked(slug), dryRun], managedRunOf(env)?.lock);
}

/** Only the engine can write to a bucket or to Pulumi Cloud, so their tenants' heads are saved on this machine. */
export function savedHeadPath(slug: string, env: Environment): string {
  return join(backendFolder(env) ?? join(homeOf(env), "stacks"), savedHeadKey(checked(slug)));
}

export function logPath(slug: string, env: Environment): string {
  if (env.HIVEFORGE_AUDIT_LOG) return resolve(env.HIVEFORGE_AUDIT_LOG);
  const remembered = readIfPresent(tenantFile(slug, "path", env));
  return remembered?.replace(/\r?\n$/, "") || tenantFile(slug, "jsonl", env);
}

/** Makes later runs find a tenant's log at `path`, from any working folder. */
export function rememberLogPath(slug: string, path: string, env: Environment): void {
  const note = tenantFile(slug, "path", env);
  privateFolder(homeOf(env), "audit");
  replaceFile(note, `${resolve(path)}\n`);
}

/** The slugs, sorted, of the tenants that have a log file. A log that is gone still counts if its checkpoint is there. */
export function loggedTenants(env: Environment): string[] {
  const names = ifPresent(() => readdirSync(join(homeOf(env), "audit"))) ?? [];
  const slugs = names.map((name) => /^(.*)\.(?:jsonl|jsonl\.checkpoint|path)$/.exec(name)?.[1] ?? "");
  const hasLog = (slug: string): boolean => {
    const path = logPath(slug, { ...env, HIVEFORGE_AUDIT_LOG: undefined });
    return existsSync(path) || existsSync(checkpointPath(path));
  };
  return [...new Set(slugs)].filter((slug) => SAFE_SLUG.test(slug) && hasLog(slug)).sort();
}

/** The slugs, sorted, of the tenants that have a log, wherever logs are kept. */
export async function tenantsWithLogs(env: Environment, database = Database.of(env)): Promise<string[]> {
  return database ? chainedTenants(database) : loggedTenants(env);
}

/** The same for the logs of dry runs. */
export async function tenantsWithDryRunLogs(env: Environment, database: Database | undefined): Promise<string[]> {
  return database ? chainedTenants(database, true) : loggedTenants(dryRunHome(env));
}

/** Opens a log and makes no key. It reads no stack: the library's function of this name passes `anchor` for that. */
export function tenantAuditLog(
  slug: string,
  { env = process.env, ...options }: Pick<TenantLogOptions, "dryRun" | "anchor"> & { env?: Environment } = {},
): AuditLog {
  return openTenantLog(slug, env, { ...options, createKey: false });
}

/** @throws AuditError ("no-key") if there is no key and `createKey` is false. */
export function openTenantLog(slug: string, env: Environment, options: TenantLogOptions = {}): AuditLog {
  const { run, secrets, dryRun, anchor, createKey = true } = options;
  return new AuditLog({
    store: storeOf(slug, env, options),
    key: requireAuditKey(env, { create: createKey, tenant: dryRun ? undefined : slug }),
    keys: () => auditKeys(env),
    tenant: slug,
    run: run || runIdOf(env),
    actor: actorOf(env),
    secrets,
    dryRun,
    anchor,
  });
}

/** Opens a log whose tenant is not known. It makes no key. @throws AuditError ("no-key") if there is none. */
export async function openLogFile(
  path: string,
  env: Environment,
  anchorOf?: (tenant: string) => Promise<Anchor | undefined>,
): Promise<AuditLog> {
  const key = requireAuditKey(env, { create: false });
  const keys = (): AuditKeys | undefined => auditKeys(env);
  const both = [key, keys()?.next ?? []].flat();
  const tenant = await withSnapshot(FileSnapshot.take(resolve(path)), (snapshot) => tenantOf(snapshot, both));
  const anchor = anchorOf && (() => anchorOf(tenant));
  return new AuditLog({ path, key, keys, tenant, anchor, run: runIdOf(env), actor: actorOf(env) });
}

/** Of the tenants that the files name, the one whose signature holds. An edit may have put a false name anywhere. */
async function tenantOf(snapshot: Snapshot, keys: readonly string[]): Promise<string> {
  const sample = await sampleOf(snapshot);
  const claimed = [snapshot.checkpoint, ...sample].map((bytes) => claimsOf(bytes).tenant);
  const candidates = [...new Set([...claimed, basename(snapshot.name, extname(snapshot.name))])].filter(isTenantName);
  const proven = candidates.find((tenant) =>
    keys.some((key) => {
      const chain = new Chain(key, tenant);
      return chain.openCheckpoint(snapshot.checkpoint) ?? sample.some((line) => chain.open(line));
    }),
  );
  return proven ?? candidates[0] ?? "unknown";
}
