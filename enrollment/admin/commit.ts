/*
 * A change is written beside what it replaces: the new shards, then the record that names them, and only then are the
 * old ones deleted. Wherever it stops, the newest record that anybody holds has all its shards.
 */
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { continues, formatOrganisation, parseOrganisation } from "../organisation/chain";
import { MAX_RECORD_BYTES } from "../organisation/file";
import type { Organisation } from "../organisation/record";
import { advance, newestRecord, putRecord, storesOf } from "../organisation/sync";
import { type Sealed, type StoreFault, faultsError, gather, inEach, isOlder, shardName } from "../shards/release";
import { openStores } from "../shards/store";
import type { ShardStore } from "../shards/types";

export interface Committed {
  organisation: Organisation;
  /** The stores that lack the new record or keep old shards. The change stands, and the next publish puts them right. */
  unfinished: StoreFault[];
  /** The same, of stores that the change has dropped. */
  abandoned: StoreFault[];
}

export async function commit(
  env: Environment,
  before: Organisation | undefined,
  next: Organisation,
  sealed?: Sealed,
): Promise<Committed> {
  const text = formatOrganisation(next);
  if (Buffer.byteLength(text) > MAX_RECORD_BYTES) throw InputError.at("record", "is full, at 16 MB of revisions.");
  // Nothing is published that could not be read back.
  parseOrganisation(text, "the new record");

  const stores = storesOf(env, next);
  const withdraw = async (error: unknown): Promise<never> => {
    if (sealed) await inEach(stores, (store) => removeWhere(store, (name) => name.startsWith(sealed.release.id)));
    throw error;
  };
  if (sealed) await upload(stores, next, sealed).catch(withdraw);
  const newest = before && (await newestRecord(env, before).catch(withdraw));
  if (newest?.organisation.revision !== before?.revision) await withdraw(overtaken());
  // Should this fail, the record may have been saved all the same, so its shards stay.
  if (!continues(next, await advance(env, next))) await withdraw(overtaken());

  // A dropped store gets the record too: a machine with an older record still looks there.
  const dropped = openStores(
    env,
    next.id,
    before?.storage.stores.filter((store) => !next.storage.stores.includes(store)) ?? [],
  );
  // Shards of this same revision are spared, in case another admin is publishing one at this moment.
  const isOld = (name: string): boolean => isOlder(name, next.release);
  const finish = async (store: ShardStore): Promise<void> => {
    await putRecord(store, next);
    await removeWhere(store, isOld);
  };
  const [unfinished, abandoned] = await Promise.all([inEach(stores, finish), inEach(dropped, finish)]);
  return { organisation: next, unfinished, abandoned };
}

async function upload(
  stores: readonly ShardStore[],
  { storage }: Organisation,
  { release, shards }: Sealed,
): Promise<void> {
  const failures = await inEach(stores, async (store, index) => {
    for (const [part, ofPart] of shards.entries())
      await store.put(shardName(release, part), ofPart[index] ?? Buffer.of());
  });
  const faults = failures.length > 0 ? failures : (await gather(stores, storage.needed, release)).faults;
  if (faults.length === 0) return;
  const advice = "Repair it, or name the stores to use in its place with --store.";
  throw faultsError(`Nothing was changed, since a store did not take its shard. ${advice}`, faults);
}

function overtaken(): Error {
  return new Error("Nothing was changed, since another admin changed the organisation meanwhile. Run this again.");
}

async function removeWhere(store: ShardStore, unwanted: (name: string) => boolean): Promise<void> {
  for (const name of (await store.list()).filter(unwanted)) await store.remove(name);
}
