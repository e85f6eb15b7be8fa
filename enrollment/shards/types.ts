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
