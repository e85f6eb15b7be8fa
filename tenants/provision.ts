import { resolve } from "node:path";
import { messageOf } from "../core/errors";
import { checkUserData } from "../host/cloud-init";
import { type SpecRequest, parseRequest } from "../spec/defaults";
import type { TenantInput } from "../spec/parse";
import { FakeExecutor } from "./dry-run/fake-executor";
import { progressOf } from "./shared/session";
import type { CommonOptions, TenantResult } from "./types";
import { up } from "./up";
import type { SpecSource } from "./up/api-edits";
import type { UpOptions } from "./up/options";

export interface ProvisionOptions extends CommonOptions, UpOptions {
  /** Where relative paths in the spec start from. @default the working folder */
  folder?: string;
  /** Plays every phase through a fake executor. It needs no engine, token or network, and creates nothing. */
  dryRun?: boolean;
  /** The executor of a dry run. Giving one asks for a dry run. */
  executor?: FakeExecutor;
  /** The tenant's audit log, which later runs then find by themselves. @default one file under `$HIVEFORGE_HOME` */
  auditLog?: string;
  /** Told after a tenant that was never healthy has been rolled back. */
  onRollback?: (result: TenantResult) => void | Promise<void>;
}

/**
 * Creates a tenant, or makes it match its spec. A run that fails resolves, with its status and error.
 * @throws InputError if the spec, a token or an edit is refused, BusyError if another run has the tenant, and
 * AuditError if its log is not here. Nothing has been created or changed then.
 */
export async function provisionTenant(
  input: TenantInput | unknown,
  options: ProvisionOptions = {},
): Promise<TenantResult> {
  const { folder, env = process.env } = options;
  const keyOptional = options.dryRun || options.executor !== undefined;
  return provision(parseRequest(input, { folder, env, keyOptional }), options, "file");
}

/** The same for a spec that is already parsed. */
export async function provision(
  request: SpecRequest,
  options: ProvisionOptions,
  source?: SpecSource,
): Promise<TenantResult> {
  const { spec } = request;
  const executor = options.executor ?? (options.dryRun ? new FakeExecutor() : undefined);
  const env = {
    ...(options.env ?? process.env),
    ...(options.auditLog && { HIVEFORGE_AUDIT_LOG: resolve(options.auditLog) }),
  };
  // The dry run checks this too, but no longer knows which file has an overlay.
  if (executor && request.origins) checkUserData(spec, request.origins);
  const result = executor
    ? await (await import("./dry-run/index.js")).dryRun(spec, executor, { ...options, env }, request.warnings)
    : await up({ ...request, source }, { ...options, env });
  if (result.status === "ROLLED_BACK") {
    try {
      await options.onRollback?.(result);
    } catch (error) {
      // The run's own failure is the one that matters.
      const progress = progressOf({ ...options, slug: spec.slug });
      progress.warn(`The onRollback hook failed: ${messageOf(error)}`);
      result.warnings.push(...progress.warnings);
    }
  }
  return result;
}
