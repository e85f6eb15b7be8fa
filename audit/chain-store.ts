import type { SavedHead } from "./records";
import type { Snapshot } from "./snapshot";

/** What an append adds to a chain. */
export interface Extension {
  lines: readonly string[];
  checkpoint: string;
  /** For a chain that starts here: the checkpoint of no records. */
  firstCheckpoint?: string;
  /** Absent if record 0 is damaged, since the chain then cannot be named. */
  savedHead?: SavedHead;
}

/** Where one chain is kept. */
export interface ChainStore {
  /** What to call the log: a file's path, or its place in a database. */
  readonly name: string;
  /** Whether this is a real tenant's log, whose head is saved in the backend. */
  readonly savesHead: boolean;
  /** The id of the key that a new chain must have, where all chains share one. */
  keyId?(): Promise<string | undefined>;
  snapshot(): Promise<Snapshot>;
  /** A snapshot that shows no append half done. */
  settledSnapshot(): Promise<Snapshot>;
  /** Runs `work` as the chain's only writer. */
  exclusively<T>(work: (snapshot: Snapshot, write: (extension: Extension) => Promise<void>) => Promise<T>): Promise<T>;
  /**
   * Keeps what is left of the chain under its name plus `suffix`, and puts a new one in its place.
   * @param begin Is told where the old one is kept, if anything was left of it.
   */
  replace(suffix: string, begin: (kept: string | undefined) => Extension): Promise<void>;
}
