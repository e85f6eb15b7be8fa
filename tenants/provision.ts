import { resolve } from "node:path";
import { InputError, messageOf } from "../core/errors";
import { checkUserData } from "../host/cloud-init";
import { parseRequest } from "../spec/defaults";
import { expiryProblems } from "../spec/expiry";
import type { TenantInput } from "../spec/parse";
import { FakeExecutor } from "./dry-run/fake-executor";
import { progressOf, withTenantLock } from "./shared/session";
import type { CommonOptions, TenantResult } from "./types";
import { type ConvergeOptions, converge } from "./up";
import { refuseUnadmitted } from "./up/enrollment-checks";
import { checkOperatorKey } from "./up/preflight";

export interface ProvisionOptions extends CommonOptions, ConvergeOptions {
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
  const executor = options.executor ?? (options.dryRun ? new FakeExecutor() : undefined);
  const env = {
    ...(options.env ?? process.env),
    ...(options.auditLog && { HIVEFORGE_AUDIT_LOG: resolve(options.auditLog) }),
  };
  const request = parseRequest(input, { folder: options.folder, env, keyOptional: executor !== undefined });
  const { spec, defaulted } = request;
  // A dry run plays every tenant as a new one.
  const expired = executor && options.checkExpiry !== false ? expiryProblems(undefined, spec.expiresAt) : [];
  if (expired.length > 0) throw new InputError(expired);
  const sizeWarnings = checkUserData(spec);
  if (options.operatorKey !== undefined) checkOperatorKey(spec, options.operatorKey);

  const result = executor
    ? await (await import("./dry-run/index.js")).dryRun(spec, executor, { ...options, env }, sizeWarnings)
    : await withTenantLock(spec.slug, "up", { ...options, env }, async (session) => {
        await refuseUnadmitted(session, request, options.allowReplace ?? []);
        sizeWarnings.forEach(session.warn);
        return converge(session, spec, { ...options, defaulted });
      });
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
