import { InputError, messageOf, throwIfAborted } from "../../core/errors";
import { pause } from "../../core/retry";
import type { Backend } from "../../engine/backend";
import { urlOf } from "../../spec/hostnames";
import { type Session, runOwner, tenantState, withSession } from "../shared/session";
import type { TenantState } from "../stack/state";
import { TenantStacks } from "../stack/tenant-stacks";
import { listTenants, tenantStatus } from "../status";
import type { CommonOptions, TenantResult } from "../types";
import { type CheckResult, checkInSession } from ".";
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
const LISTING_MS = 5_000;

/** One that cannot be read is `FAILED` with no stack, and must be reported. */
const isBuilt = ({ stack, status }: TenantResult): boolean => stack !== undefined || status === "FAILED";

/** The probes run on the servers, so only this sees a wrong DNS record or a closed cloud firewall. */
async function siteFindings(
  session: Session,
  slug: string,
  { healthySpec: spec }: TenantState,
  options: CommonOptions,
): Promise<Finding[]> {
  const url = spec && urlOf(spec);
  if (!spec || !url) return [];
  const problemNow = async (): Promise<string | undefined> =>
    (await fetchSite(siteOf(url, spec), { signal: session.signal })).problem;
  if (!(await problemNow()) || (await tenantStatus(slug, options)).suspendedAt) return [];
  await pause(REFETCH_MS, session.signal);
  const detail = await problemNow();
  throwIfAborted(session.signal);
  if (!detail || (await runOwner(slug, session.env, session.database))) return [];
  // A run may have given it another name since its stack was read.
  const { healthySpec: present } = await tenantState(session, slug);
  if (!present || urlOf(present) !== url) return [];
  const fix = "Mend the other findings first. Then look at its DNS records and at its cloud's firewall.";
  return [{ kind: "site", detail, fix }];
}

/** Each tenant gets a session, and so a run and connections, of its own. */
async function checkOne(slug: string, listed: TenantStacks, options: CommonOptions): Promise<TenantCheck> {
  try {
    return await withSession({ ...options, slug }, async (own) => {
      const session = { ...own, stacks: listed.sharedWith(own.backend) };
      const { result, state } = await checkInSession(session, slug);
      const site = wasInUse(result) ? [] : await siteFindings(session, slug, state, options);
      const findings = [...result.findings, ...site];
      return { ...result, ok: findings.length === 0, findings, error: null };
    });
  } catch (error) {
    return { slug, ok: false, servers: [], findings: [], error: messageOf(error) };
  }
}

/** Listing the backend for each tenant would make the work grow with the square of the fleet. */
function recentListing(backend: Backend): () => TenantStacks {
  let [stacks, listedAt] = [new TenantStacks(backend), performance.now()];
  return () => {
    if (performance.now() - listedAt > LISTING_MS) [stacks, listedAt] = [new TenantStacks(backend), performance.now()];
    return stacks;
  };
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
  const work = async (listing: () => TenantStacks): Promise<void> => {
    for (let next = queue.shift(); next && !common.signal?.aborted; next = queue.shift()) {
      const result = await checkOne(next.slug, listing(), common);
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
  await withSession(common, ({ backend }) => {
    const listing = recentListing(backend);
    return Promise.all(Array.from({ length: concurrency }, () => work(listing)));
  });
  throwIfAborted(common.signal);
  return { ok: tenants.every(({ ok }) => ok), tenants: tenants.sort((a, b) => (a.slug < b.slug ? -1 : 1)) };
}
