/** Backs up or verifies every tenant, one at a time, since thinning locks the repository that they share. */
import { hasCode, messageOf, throwIfAborted } from "../../core/errors";
import { retry } from "../../core/retry";
import { progressOf } from "../shared/session";
import { listTenants } from "../status";
import type { Status } from "../types";
import { backupTenant } from "./backup";
import { repositoryExists } from "./repository";
import { resticFor } from "./snapshots";
import type { AllResult, BackupOptions, BackupResult, RepositoryOptions, TenantOutcome, VerifyResult } from "./types";
import { verifyBackup } from "./verify";

const WITHOUT_SERVERS: readonly Status[] = ["PENDING", "ROLLED_BACK", "DESTROYED"];
/** How long the tenants that other runs have are waited for in all, once the rest are done. */
const BUSY_PATIENCE_MS = 600_000;

async function forAll<Result>(
  options: RepositoryOptions,
  doing: string,
  work: (slug: string) => Promise<Result>,
  isGood: (result: Result) => boolean = () => true,
): Promise<AllResult<Result>> {
  const { signal } = options;
  const { note, warn, warnings } = progressOf(options);
  // A wrong password is one mistake of the caller's, and no finding about each tenant.
  await repositoryExists(resticFor(options));
  const slugs: string[] = [];
  for (const { slug, status, warnings: why } of await listTenants(options)) {
    if (!WITHOUT_SERVERS.includes(status)) slugs.push(slug);
    else if (status === "PENDING" && why[0]) warn(`${slug} was left out. ${why[0]}`);
  }

  const outcomes = new Map<string, TenantOutcome<Result>>();
  const isBusy = (error: unknown): boolean => hasCode(error, "busy");
  /** Whether another run had the tenant. */
  const attempt = async (slug: string, timeoutMs: number): Promise<boolean> => {
    try {
      const result = await retry(() => work(slug), { retryIf: isBusy, timeoutMs, delayMs: 3000, signal });
      outcomes.set(slug, { slug, result, error: null });
      return false;
    } catch (error) {
      throwIfAborted(signal);
      outcomes.set(slug, { slug, result: null, error: { message: messageOf(error) } });
      return isBusy(error);
    }
  };
  const busy: string[] = [];
  for (const [index, slug] of slugs.entries()) {
    note(`${doing} ${slug} (${index + 1} of ${slugs.length}).`);
    if (await attempt(slug, 0)) busy.push(slug);
  }
  const deadline = Date.now() + BUSY_PATIENCE_MS;
  for (const slug of busy) {
    note(`Waiting for ${slug}, which another run has.`);
    await attempt(slug, Math.max(0, deadline - Date.now()));
  }
  const tenants = [...outcomes.values()];
  return { ok: tenants.every((each) => each.error === null && isGood(each.result)), tenants, warnings };
}

/**
 * Backs up every tenant that has servers. One that fails does not stop the others, and makes `ok` false.
 * @throws InputError if the repository or its password is refused.
 */
export function backupAll(options: BackupOptions = {}): Promise<AllResult<BackupResult>> {
  return forAll(options, "Backing up", (slug) => backupTenant(slug, options));
}

/** Verifies the newest backup of every tenant that has servers. One that is damaged or missing makes `ok` false. */
export function verifyAllBackups(options: RepositoryOptions = {}): Promise<AllResult<VerifyResult>> {
  const verify = (slug: string): Promise<VerifyResult> => verifyBackup(slug, options);
  return forAll(options, "Verifying", verify, ({ ok }) => ok);
}
