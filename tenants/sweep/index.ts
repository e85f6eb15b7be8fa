import { openTenantLog } from "../../audit/locate";
import type { Owned } from "../../clouds/owned";
import { InputError, messageOf } from "../../core/errors";
import { poll } from "../../core/retry";
import { installationsAmong } from "../../engine/installation-id";
import { SWEEP_LOG, isCloudLabel } from "../../spec/slug";
import { asLeftover, missingTokens } from "../shared/cloud-inventory";
import { settleKeys } from "../shared/database-keys";
import { type Session, withSession } from "../shared/session";
import { spareListOf } from "../spares/list";
import { type Unclaimed, findUnclaimed } from "./find-orphans";
import { SERVICES, keyOf, listTagged } from "./listing";
import type { Orphan, SweepOptions, SweepResult } from "./types";

const NO_INSTALLATION =
  "This backend has no installation's id, so nothing carries its tag. If it should have tenants, check HIVEFORGE_DATABASE_URL, PULUMI_BACKEND_URL and HIVEFORGE_HOME.";
const A_COPY = "hiveforge gives no such name, so this may be somebody's copy. Pass --copies to sweep it too.";
const MAY_BE_LIVE =
  "It may be live, if this backend was restored from a backup. If not, pass --unknown to sweep it too.";
const MAY_BE_NAMED = "Cloudflare could not be asked whether a name still points at it. Sweep again once it answers.";
const CONFIRMATIONS = 5;

type Deletion = Pick<SweepResult, "deleted" | "leftovers">;

const orphanOf = ({ item, slug }: Unclaimed): Orphan => ({ ...asLeftover(item), tenantId: item.tenantId, slug });
const isCopy = ({ kind, label }: Owned): boolean => kind !== "record" && !isCloudLabel(label);

/** Why an orphan is kept unless a flag asks for its deletion. */
function objectionTo({ item, slug, doubt }: Unclaimed, { copies, unknown }: SweepOptions): string | undefined {
  if (isCopy(item) && !copies) return A_COPY;
  // No run makes a clone, so a clone of a known tenant's server is no sign that the backend is out of date.
  const isExplained = !doubt || (isCopy(item) && slug !== undefined);
  return isExplained || unknown ? undefined : `${doubt} ${MAY_BE_LIVE}`;
}

/** Why each of these is not known to be gone, by its cloud's own listing. A cloud may list it for a moment longer. */
async function unconfirmed(
  { env }: Session,
  installations: string[],
  items: Owned[],
  failures: ReadonlyMap<string, string>,
): Promise<Map<string, string>> {
  const services = SERVICES.filter((service) => items.some(({ cloud }) => cloud === service));
  let reasons = new Map<string, string>();
  const isSettled = async (): Promise<boolean> => {
    const { tagged, unreachable } = await listTagged(services, installations, env);
    const listed = new Set(tagged.map(keyOf));
    reasons = new Map();
    for (const item of items) {
      const key = keyOf(item);
      const silence = unreachable.find(({ cloud }) => cloud === item.cloud)?.reason;
      if (silence) reasons.set(key, failures.get(key) ?? `Its deletion could not be confirmed. ${silence}`);
      else if (listed.has(key)) reasons.set(key, failures.get(key) ?? "It was deleted, and is still listed.");
    }
    return [...reasons.keys()].every((key) => failures.has(key));
  };
  await poll(isSettled, { attempts: CONFIRMATIONS, delayMs: (attempt) => attempt * 1000 });
  return reasons;
}

async function deleteOrphans(session: Session, installations: string[], orphans: Unclaimed[]): Promise<Deletion> {
  const { env, database } = session;
  if (database) await settleKeys(database, env);
  const log = openTenantLog(SWEEP_LOG, { ...env, HIVEFORGE_AUDIT_LOG: undefined }, { database });
  const record = (event: string, { kind, tenantId, ...orphan }: Orphan, error?: string): Promise<unknown> =>
    log.append({ kind: "operation", operation: "sweep", event, resource: kind, tenant_id: tenantId, ...orphan, error });
  const failures = new Map<string, string>();
  const isLastingRecord = (other: Owned, { tenantId }: Owned): boolean =>
    other.kind === "record" && other.tenantId === tenantId && failures.has(keyOf(other));
  for (const orphan of orphans) {
    const { item } = orphan;
    if (session.signal?.aborted) {
      failures.set(keyOf(item), "The sweep was interrupted.");
      continue;
    }
    const lasting = item.kind === "instance" && orphans.find(({ item: other }) => isLastingRecord(other, item));
    if (lasting) {
      failures.set(keyOf(item), `It is kept, since the record ${lasting.item.label} may still point at it.`);
      continue;
    }
    // First, so that nothing is deleted which cannot be recorded.
    await record("deleting", orphanOf(orphan));
    const step = { type: "resource", action: "delete", what: `${item.cloud} ${item.kind} ${item.label}` } as const;
    session.emit({ ...step, state: "started" });
    await item.remove().catch((error: unknown) => failures.set(keyOf(item), messageOf(error)));
    session.emit({ ...step, state: failures.has(keyOf(item)) ? "failed" : "done" });
  }
  const items = orphans.map(({ item }) => item);
  const reasons = await unconfirmed(session, installations, items, failures);
  const outcome: Deletion = { deleted: [], leftovers: [] };
  for (const orphan of orphans.map(orphanOf)) {
    const reason = reasons.get(keyOf(orphan));
    if (reason) outcome.leftovers.push({ ...orphan, reason });
    else outcome.deleted.push(orphan);
    await record(reason ? "failed" : "deleted", orphan, reason);
  }
  return outcome;
}

/**
 * Finds what carries this installation's tag in the clouds and belongs to no stack, and with `delete` deletes it. It takes
 * no lock, and spares whatever a run may be creating.
 * @throws InputError if no cloud has a token. If a stack cannot be read it throws too, and has deleted nothing.
 */
export function sweepClouds(options: SweepOptions = {}): Promise<SweepResult> {
  return withSession(options, async (session) => {
    const { env, warnings } = session;
    const tokenless = missingTokens(SERVICES, env).map(({ path }) => path);
    if (tokenless.length === SERVICES.length) {
      throw InputError.at(tokenless.join(", "), "None is set, so no cloud can be asked. Set those of your clouds.");
    }
    for (const variable of tokenless) session.note(`${variable} is not set, so that cloud is not swept.`);
    const installations = installationsAmong(await session.stacks.names());
    if (installations.length === 0) session.warn(NO_INSTALLATION);

    const { tagged, unreachable } = await listTagged(SERVICES, installations, env);
    const unclaimed = tagged.length > 0 ? await withSession(options, (later) => findUnclaimed(later, tagged)) : [];
    const isDnsUnknown = unreachable.some(({ cloud }) => cloud === "cloudflare");
    for (const each of unclaimed) {
      each.reason ??= objectionTo(each, options);
      if (isDnsUnknown && each.item.kind === "instance") each.reason ??= MAY_BE_NAMED;
    }
    const orphans = unclaimed.filter(({ reason }) => !reason);
    return {
      installations,
      orphans: orphans.map(orphanOf),
      spared: unclaimed.flatMap((each) => (each.reason ? [{ ...orphanOf(each), reason: each.reason }] : [])),
      ...(options.delete && orphans.length > 0
        ? await deleteOrphans(session, installations, orphans)
        : { deleted: [], leftovers: [] }),
      spares: await spareListOf(session),
      unreachable,
      warnings,
    };
  });
}
