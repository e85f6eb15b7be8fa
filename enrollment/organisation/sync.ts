/* Each store has a copy of the record, by which every admin's machine learns of a change that another made. */
import { existsSync } from "node:fs";
import { messageOf } from "../../core/errors";
import { withLock } from "../../core/file-lock";
import { type Environment, privateFolder } from "../../core/home";
import { enrollmentFolder, organisationFile } from "../paths";
import { decrypt, encrypt } from "../shards/cipher";
import { type StoreFault, unreachable } from "../shards/release";
import { openStores } from "../shards/store";
import type { ShardStore } from "../shards/types";
import { continues, formatOrganisation, parseOrganisation } from "./chain";
import { MAX_RECORD_BYTES, loadOrganisation, saveOrganisation } from "./file";
import type { Organisation } from "./record";

const RECORD = "record.1";

export interface Synced {
  organisation: Organisation;
  faults: StoreFault[];
}

export function storesOf(env: Environment, { id, storage }: Organisation): ShardStore[] {
  return openStores(env, id, storage.stores);
}

/** The key of the stores' copies: the first revision's random `previous`. Holders of the record know it; stores do not. */
function secretOf({ revisions }: Organisation): Buffer {
  return Buffer.from(revisions[0]?.record.previous ?? "", "hex");
}

export function putRecord(store: ShardStore, organisation: Organisation): Promise<void> {
  return store.put(RECORD, encrypt(secretOf(organisation), RECORD, Buffer.from(formatOrganisation(organisation))));
}

/** Brings this machine's record up to date. It only ever moves forward, so no store can bring an admin back. */
export async function syncOrganisation(env: Environment): Promise<Synced> {
  for (let known = loadOrganisation(env); ;) {
    const synced = await newestRecord(env, known);
    if (synced.organisation.revision === known.revision) return synced;
    // The newer record may name other stores, so they are asked in their turn.
    known = await advance(env, synced.organisation);
  }
}

/** Saves `next`, unless another process has saved something that it does not continue. Returns what is then on disk. */
export async function advance(env: Environment, next: Organisation): Promise<Organisation> {
  privateFolder(enrollmentFolder(env));
  return withLock(`${organisationFile(env)}.lock`, { waitMs: 30_000 }, () => {
    const saved = existsSync(organisationFile(env)) ? loadOrganisation(env) : undefined;
    if (saved && !continues(next, saved)) return saved;
    saveOrganisation(env, next);
    return next;
  });
}

export async function newestRecord(env: Environment, known: Organisation): Promise<Synced> {
  const copies = await Promise.all(storesOf(env, known).map((store) => copyIn(store, known)));
  const newer = copies.flatMap((copy) => ("record" in copy && continues(copy.record, known) ? [copy] : []));
  const [newest] = newer.sort((a, b) => b.record.revision - a.record.revision);
  const rival = newer.find(({ record }) => newest && !continues(newest.record, record));
  if (newest && rival) {
    throw new Error(
      `${newest.store} and ${rival.store} hold records that contradict each other. ` +
        "Get the right one from an admin, and run `hiveforge-admin join` on it.",
    );
  }
  const organisation = newest?.record ?? known;
  const faults = copies.flatMap((copy): StoreFault[] => {
    if (!("record" in copy)) return [copy];
    const { store, record } = copy;
    if (!continues(organisation, record)) {
      return [{ store, kind: "corrupt", message: `${store} has a record that contradicts this machine's.` }];
    }
    return record.revision < organisation.revision
      ? [{ store, kind: "stale", message: `${store} has an earlier record.` }]
      : [];
  });
  return { organisation, faults };
}

async function copyIn(
  from: ShardStore,
  known: Organisation,
): Promise<{ store: string; record: Organisation } | StoreFault> {
  const store = from.address;
  let sealed: Buffer | undefined;
  try {
    sealed = await from.get(RECORD, MAX_RECORD_BYTES + 1024);
  } catch (error) {
    return unreachable(from, error);
  }
  if (!sealed) return { store, kind: "missing", message: `${store} is missing its copy of the record.` };
  const text = decrypt(secretOf(known), RECORD, sealed)?.toString();
  if (text === undefined) return { store, kind: "corrupt", message: `${store} has a corrupt record.` };
  if (text === formatOrganisation(known)) return { store, record: known };
  try {
    return { store, record: parseOrganisation(text, `The record in ${store}`) };
  } catch (error) {
    return { store, kind: "corrupt", message: messageOf(error) };
  }
}
