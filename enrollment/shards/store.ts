import type { Environment } from "../../core/home";
import { FolderStore } from "./folder";
import { BucketStore, isBucket } from "./s3";

/** One organisation's objects in a folder or a bucket. Nothing that it returns is trusted. */
export interface ShardStore {
  readonly address: string;
  /** Undefined if there is no such object. One that is over `limit` is cut off a little past it. */
  get(name: string, limit: number): Promise<Buffer | undefined>;
  /** Whole or not at all. */
  put(name: string, bytes: Uint8Array): Promise<void>;
  list(): Promise<string[]>;
  remove(name: string): Promise<void>;
}

/** Organisations may share a store: each keeps to a folder named for its id. */
export function openStores(env: Environment, id: string, addresses: readonly string[]): ShardStore[] {
  const folder = `hiveforge-${id.slice(0, 16)}`;
  return addresses.map((address) =>
    isBucket(address) ? new BucketStore(address, folder, env) : new FolderStore(address, folder),
  );
}
