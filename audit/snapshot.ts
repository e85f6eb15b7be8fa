import type { SavedHead } from "./records";

/** What to do about damage, in the terms of the place where the chain is kept. */
export interface Advice {
  restore: string;
  /** For a log that does not hold its stack's head. */
  findNewest: string;
  startOver: string;
  keepEvidence: string;
  restoreCheckpoint: string;
  dropCheckpoint: string;
}

/** A chain as a store holds it at one moment. Judging and extending a chain need nothing else from a store. */
export interface Snapshot {
  /** What to call the log in a message. */
  readonly name: string;
  readonly advice: Advice;
  readonly exists: boolean;
  /** Read before the records, so that it is never ahead of them. */
  readonly checkpoint: Buffer | undefined;
  /** From the backend. It too is read before the records. */
  readonly savedHead: SavedHead | undefined;
  /** The number of the line that has record 0. @default 1 */
  readonly firstLine?: number;
  /** What an interrupted write left after the last record. */
  readonly torn: Buffer | undefined;
  oldestFirst(): AsyncIterable<Buffer>;
  newestFirst(): AsyncIterable<Buffer>;
  /** Oldest first, from record `seq` or a little before it. `seqOf` numbers a line whose signature holds. */
  onwardFrom(seq: number, seqOf: (line: Buffer) => number | undefined): AsyncIterable<Buffer>;
  close(): Promise<void>;
}

/** Takes a snapshot for as long as `use` runs. */
export async function withSnapshot<S extends Snapshot, T>(
  taking: Promise<S>,
  use: (snapshot: S) => Promise<T>,
): Promise<T> {
  const snapshot = await taking;
  try {
    return await use(snapshot);
  } finally {
    await snapshot.close();
  }
}

/** What there is of a chain besides its records. `hasAny` is false only for one that has left no trace. */
export type Traces = Pick<Snapshot, "exists" | "checkpoint" | "savedHead"> & { hasAny: boolean };

export function tracesOf(store: { snapshot(): Promise<Snapshot> }): Promise<Traces> {
  return withSnapshot(store.snapshot(), async ({ exists, checkpoint, savedHead }) => {
    return { exists, checkpoint, savedHead, hasAny: exists || checkpoint !== undefined || savedHead !== undefined };
  });
}

const SAMPLE_LINES = 16;

/** A few lines from each end: enough to tell whose log it is although some are damaged. */
export async function sampleOf(snapshot: Snapshot): Promise<Buffer[]> {
  const sample: Buffer[] = [];
  for (const lines of [snapshot.oldestFirst(), snapshot.newestFirst()]) {
    let taken = 0;
    for await (const line of lines) {
      sample.push(line);
      if (++taken === SAMPLE_LINES) break;
    }
  }
  return sample;
}
