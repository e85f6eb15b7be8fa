import type { Environment } from "../../core/home";
import { FolderStore } from "./folder";
import { BucketStore, isBucket } from "./s3";
import type { ShardStore } from "./types";

/** Organisations may share a store: each keeps to a folder named for its id. */
export function openStores(env: Environment, id: string, addresses: readonly string[]): ShardStore[] {
  const folder = `hiveforge-${id.slice(0, 16)}`;
  return addresses.map((address) =>
    isBucket(address) ? new BucketStore(address, folder, env) : new FolderStore(address, folder),
  );
}
