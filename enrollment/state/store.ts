import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { AuditLog, type AuditLogOptions } from "../../audit/log";
import { withLock } from "../../core/file-lock";
import { privateFolder } from "../../core/home";
import { serialQueue } from "../../core/lock";
import { logPathIn } from "../paths";
import { type State, readState, writeState } from "./file";
import { keepRevocations } from "./revocations";

export interface StateOptions {
  folder: string;
  /** The operator's audit key. */
  auditKey: string;
  /** The key may be changed while a window is open. */
  auditKeys?: AuditLogOptions["keys"];
  /** @default user@host */
  actor?: string;
}

/** The state, in the middle of a change. */
export interface Draft extends Pick<State, "nodes" | "notices"> {
  /** Milliseconds since the epoch. */
  readonly now: number;
  /** Puts an event on record. A change that records none is not saved. */
  record(event: string, fields?: Record<string, unknown>): void;
}

interface Waiting {
  /** Returns what to do once the change is saved. */
  apply(draft: Draft): () => void;
  reject(error: unknown): void;
}

const LOCK_WAIT_MS = 90_000;

/** The chain that every event of enrollment goes into. */
export function enrollmentLog({ folder, auditKey: key, auditKeys: keys, actor }: StateOptions): AuditLog {
  return new AuditLog({ path: logPathIn(folder), key, keys, tenant: "enrollment", actor });
}

/**
 * Changes the state, from any number of processes. A change, its events and its notices are saved by one rename, so
 * a kill leaves all of them or none; whatever the audit log then lacks, the next change adds.
 */
export class NodeStore {
  readonly folder: string;
  readonly #log: AuditLog;
  #waiting: Waiting[] = [];
  readonly #inTurn = serialQueue();

  constructor(options: StateOptions) {
    this.folder = options.folder;
    this.#log = enrollmentLog(options);
  }

  /** Resolves once the change is on disk and on record. An `edit` that throws must do so before it alters anything. */
  change<T>(edit: (draft: Draft) => T): Promise<T> {
    return new Promise((resolve, reject) => {
      const apply = (draft: Draft): (() => void) => {
        try {
          const result = edit(draft);
          return () => resolve(result);
        } catch (error) {
          return () => reject(error);
        }
      };
      // Changes that arrive while one batch is being written share the next, and its flushes to disk.
      if (this.#waiting.push({ apply, reject }) === 1) void this.#inTurn(() => this.#runBatch());
    });
  }

  record(event: string, fields?: Record<string, unknown>): Promise<void> {
    return this.change((draft) => draft.record(event, fields));
  }

  async #runBatch(): Promise<void> {
    const batch = this.#waiting.splice(0);
    try {
      const lock = join(privateFolder(this.folder), "nodes.lock");
      const answers = await withLock(lock, { waitMs: LOCK_WAIT_MS }, () => this.#commit(batch));
      for (const answer of answers) answer();
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
  }

  async #commit(batch: Waiting[]): Promise<(() => void)[]> {
    const state = readState(this.folder);
    const unaudited = this.#unaudited(state.events);
    // A log that cannot be read must not stop a revocation. Every event is then kept, and the failure comes after.
    const events = await unaudited.catch(() => state.events);
    const behind = events.length;
    const now = Date.now();
    const at = new Date(now).toISOString();
    const draft: Draft = {
      nodes: state.nodes,
      notices: state.notices,
      now,
      record: (event, fields) => events.push({ ...fields, kind: "enrollment", event, event_id: randomUUID(), at }),
    };
    const answers = batch.map(({ apply }) => apply(draft));
    if (events.length > behind)
      writeState(this.folder, { ...state, nodes: draft.nodes, notices: draft.notices, events });
    keepRevocations(this.folder, [...state.nodes, ...draft.nodes]);
    await unaudited;
    await this.#log.append(...events);
    return answers;
  }

  async #unaudited(events: State["events"]): Promise<State["events"]> {
    if (events.length === 0) return [];
    const newest = await this.#log.findLast((record) => record.event_id !== undefined);
    return events.slice(events.findIndex((event) => event.event_id === newest?.event_id) + 1);
  }
}
