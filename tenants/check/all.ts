import { InputError, messageOf, throwIfAborted } from "../../core/errors";
import { pause } from "../../core/retry";
import { urlOf } from "../../spec/hostnames";
import { runOwner, tenantState, withSession } from "../shared/session";
import { listTenants, tenantStatus } from "../status";
import type { CommonOptions, TenantResult } from "../types";
import { type CheckResult, checkTenant } from ".";
import { type Finding, wasInUse } from "./findings";
import { fetchSite, siteOf } from "./site";

export interface TenantCheck extends CheckResult {
  /** Why it could not be checked at all. */
  error: string | null;
}

export interface FleetCheck {
  /** Whether every tenant was checked, and none has a finding. */
  ok: boolean;
  /** By slug. */
  tenants: TenantCheck[];
}

export interface CheckAllOptions extends CommonOptions {
  /** How many tenants are checked at once, from 1 to 64. @default 4 */
  concurrency?: number;
  /** Gets each tenant's result as soon as it is known. */
  onChecked?: (result: TenantCheck) => void;
}

const [DEFAULT_CONCURRENCY, MAX_CONCURRENCY] = [4, 64];
const REFETCH_MS = 2_000;

/** One that cannot be read is `FAILED` with no stack, and must be reported. */
const isBuilt = ({ stack, status }: TenantResult): boolean => stack !== undefined || status === "FAILED";

/** The probes run on the servers, so only this sees a wrong DNS record or a closed cloud firewall. */
function siteFindings(slug: string, options: CommonOptions): Promise<Finding[]> {
  return withSession({ ...options, slug }, async (session) => {
    const { healthySpec: spec } = await tenantState(session, slug);
    const url = spec && urlOf(spec);
    if (!spec || !url) return [];
    const problemNow = async (): Promise<string | undefined> =>
      (await fetchSite(siteOf(url, spec), { signal: session.signal })).problem;
    if (!(await problemNow()) || (await tenantStatus(slug, options)).suspendedAt) return [];
    await pause(REFETCH_MS, session.signal);
    const detail = await problemNow();
    throwIfAborted(session.signal);
    if (!detail || (await runOwner(slug, session.env, session.database))) return [];
    const fix = "Mend the other findings first. Then look at its DNS records and at its cloud's firewall.";
    return [{ kind: "site", detail, fix }];
  });
}

async function checkOne(slug: string, options: CommonOptions): Promise<TenantCheck> {
  try {
    const result = await checkTenant(slug, options);
    const findings = [...result.findings, ...(wasInUse(result) ? [] : await siteFindings(slug, options))];
    return { ...result, ok: findings.length === 0, findings, error: null };
  } catch (error) {
    return { slug, ok: false, servers: [], findings: [], error: messageOf(error) };
  }
}

/** Checks every tenant that has a stack, and fetches its site. What is wrong with one is its result, and hides no other. */
export async function checkAllTenants(options: CheckAllOptions = {}): Promise<FleetCheck> {
  const { concurrency = DEFAULT_CONCURRENCY, onChecked, env = process.env, ...rest } = options;
  if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > MAX_CONCURRENCY) {
    throw InputError.at("concurrency", `is ${concurrency}. Give a whole number from 1 to ${MAX_CONCURRENCY}.`);
  }
  // One tenant's log, named for a single run, must not get the records of all.
  const common = { ...rest, env: { ...env, HIVEFORGE_AUDIT_LOG: undefined } };
  const queue = (await listTenants(common)).filter(isBuilt).map(({ slug }) => ({ slug, isLastTry: false }));
  const tenants: TenantCheck[] = [];
  const work = async (): Promise<void> => {
    for (let next = queue.shift(); next && !common.signal?.aborted; next = queue.shift()) {
      const result = await checkOne(next.slug, common);
      if (common.signal?.aborted) return;
      // Its backup may well have ended by the time that the others have been checked.
      if (wasInUse(result) && !next.isLastTry) {
        queue.push({ slug: next.slug, isLastTry: true });
        continue;
      }
      tenants.push(result);
      onChecked?.(result);
    }
  };
  await Promise.all(Array.from({ length: concurrency }, work));
  throwIfAborted(common.signal);
  return { ok: tenants.every(({ ok }) => ok), tenants: tenants.sort((a, b) => (a.slug < b.slug ? -1 : 1)) };
}
