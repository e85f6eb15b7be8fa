import { randomBytes } from "node:crypto";
import { sha256Hex } from "../../core/digest";
import { messageOf } from "../../core/errors";
import type { Release, Storage } from "../organisation/record";
import { type Files, pack, unpack } from "./archive";
import { decrypt, encrypt } from "./cipher";
import { rejoin, shardSize, split } from "./erasure";
import type { ShardStore } from "./types";

const PART_BYTES = 32 * 2 ** 20;

export interface StoreFault {
  store: string;
  kind: "unreachable" | "missing" | "corrupt" | "swapped" | "stale";
  /** A sentence that names the store. */
  message: string;
}

export interface Sealed {
  release: Release;
  /** By part, and then by store. */
  shards: Buffer[][];
}

export const shardName = ({ id }: Pick<Release, "id">, part: number): string => `${id}.${part}.shard`;

/** Whether `name` is a shard, or a draft of one, that an earlier revision published. */
export function isOlder(name: string, { id }: Release): boolean {
  return Number(/^(\d+)-[0-9a-f]{16}\.\d+\.shard/.exec(name)?.[1]) < parseInt(id, 10);
}

/** What is wrong with a store. `says` follows its address in a sentence. */
type Finding = { kind: StoreFault["kind"]; says: string } | undefined;

/** Does `work` in every store at once, and returns the faults. A store in which it fails is unreachable. */
export async function inEach(
  stores: readonly ShardStore[],
  work: (store: ShardStore, index: number) => Promise<Finding> | Promise<void>,
): Promise<StoreFault[]> {
  const faults = stores.map(async (store, index): Promise<StoreFault[]> => {
    try {
      const found = await work(store, index);
      return found ? [{ store: store.address, kind: found.kind, message: `${store.address} ${found.says}.` }] : [];
    } catch (error) {
      return [unreachable(store, error)];
    }
  });
  return (await Promise.all(faults)).flat();
}

async function hasOlder(store: ShardStore, release: Release): Promise<boolean> {
  return (await store.list()).some((name) => isOlder(name, release));
}

/** The stores that still have shards which a removed admin's key may open. */
export function leftovers(stores: readonly ShardStore[], release: Release): Promise<StoreFault[]> {
  const stale: Finding = { kind: "stale", says: "still has shards of an earlier release" };
  return inEach(stores, async (store) => ((await hasOlder(store, release)) ? stale : undefined));
}

export function seal(
  files: Files,
  key: Buffer,
  revision: number,
  { needed, stores }: Storage,
  partBytes = PART_BYTES,
): Sealed {
  const id = `${revision}-${randomBytes(8).toString("hex")}`;
  const archive = pack(files);
  const sealed: Sealed = { release: { id, parts: [] }, shards: [] };
  for (let part = 0; part * partBytes < archive.length; part++) {
    const encrypted = encrypt(key, shardName({ id }, part), archive.subarray(part * partBytes, (part + 1) * partBytes));
    const shards = split(encrypted, needed, stores.length);
    sealed.release.parts.push({ bytes: encrypted.length, shards: shards.map(sha256Hex) });
    sealed.shards.push(shards);
  }
  return sealed;
}

export function unseal(release: Release, parts: readonly Buffer[], key: Buffer): Files {
  const plain = parts.map((encrypted, part) => decrypt(key, shardName(release, part), encrypted));
  if (plain.every((part) => part !== undefined)) return unpack(Buffer.concat(plain));
  throw new Error("The key that the token unwrapped does not open the shards. Check --encryption-key-id.");
}

export interface Gathered {
  /** Still encrypted. Undefined if too few shards are sound. */
  parts?: Buffer[];
  /** The fewest sound shards that any part has. */
  sound: number;
  /** At most one for each store. */
  faults: StoreFault[];
}

/**
 * Reads every store, so that damage is found while it can still be repaired. It needs no key: the signed record has
 * each shard's digest.
 * @param known Faults found already. A store that was unreachable is waited for again only if it is needed.
 */
export async function gather(
  stores: readonly ShardStore[],
  needed: number,
  release: Release,
  known: readonly StoreFault[] = [],
): Promise<Gathered> {
  const faults = new Map(known.map((fault) => [fault.store, fault]));
  const parts: Buffer[] = [];
  let sound = stores.length;
  for (const [part, { bytes, shards: digests }] of release.parts.entries()) {
    const found = new Map<string, Buffer>();
    const look = async (store: ShardStore, index: number): Promise<Finding> => {
      if (faults.get(store.address)?.kind === "unreachable") return undefined;
      const shard = await store.get(shardName(release, part), shardSize(bytes, needed));
      if (!shard) {
        return (await hasOlder(store, release))
          ? { kind: "stale", says: "has the shard of an earlier release" }
          : { kind: "missing", says: "is missing its shard" };
      }
      const digest = sha256Hex(shard);
      found.set(digest, shard);
      if (digest === digests[index]) return undefined;
      const owner = stores[digests.indexOf(digest)];
      return owner
        ? { kind: "swapped", says: `has the shard that belongs in ${owner.address}` }
        : { kind: "corrupt", says: "has a corrupt shard" };
    };
    for (const fault of await inEach(stores, look)) faults.set(fault.store, fault);
    const shards = digests.map((digest) => found.get(digest));
    sound = Math.min(sound, shards.filter(Boolean).length);
    if (sound >= needed) parts.push(rejoin(shards, needed, bytes));
  }
  if (sound < needed && known.some(({ kind }) => kind === "unreachable")) return gather(stores, needed, release);
  const inOrder = stores.flatMap(({ address }) => faults.get(address) ?? []);
  return { parts: sound >= needed ? parts : undefined, sound, faults: inOrder };
}

export function unreachable({ address }: ShardStore, error: unknown): StoreFault {
  return { store: address, kind: "unreachable", message: `${address} cannot be used: ${messageOf(error)}.` };
}

export function tooFew({ needed, stores }: Storage, { sound, faults }: Gathered): Error {
  const summary = `Too few shards: ${needed} of ${stores.length} are needed, and ${sound} ${sound === 1 ? "is" : "are"} sound.`;
  return faultsError(`${summary} Bring a store back, or restore it from a backup.`, faults);
}

export function faultsError(summary: string, faults: readonly StoreFault[]): Error {
  return new Error([summary, ...faults.map(({ message }) => `  ${message}`)].join("\n"));
}
