import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { InputError, messageOf } from "../core/errors";
import { serialQueue } from "../core/lock";
import { DatabaseError } from "../database/sql";
import { firstRecord, holds } from "./anchor";
import { actorOf } from "./author";
import { type Author, Chain, ORIGIN, type RetiredKey, headOf, parseRecord } from "./chain";
import type { ChainStore, Extension } from "./chain-store";
import { prepareEntry } from "./entry";
import { AuditError, restartAdvice } from "./errors";
import { fileStore } from "./file-store";
import { type AuditKeys, keyChangeEntry, keyInUse, retiredKeysOf } from "./key-change";
import { type Anchor, type AuditFields, type AuditRecord, type Head, RESTART } from "./records";
import { DISTINCTIVE_LENGTH, Redactor } from "./redact";
import { type Continuation, requireHeads, resume } from "./resume";
import { type Snapshot, tracesOf, withSnapshot } from "./snapshot";
import { type OnRecord, type Verdict, countOf, verify } from "./verify";

export { AuditError, type AuditProblem } from "./errors";
export type * from "./records";
export type { Verdict } from "./verify";

export interface AuditLogOptions {
  /** The JSON Lines file. It and its folder are made by the first append. */
  path: string;
  /** The operator's audit key, from which the tenant's is derived. */
  key: string;
  /** Gives the key as it is at each use, for a log that may stay open while the key is changed. */
  keys?: () => AuditKeys | undefined;
  /** The tenant's slug. */
  tenant: string;
  /** @default a fresh id */
  run?: string;
  /** @default user@host */
  actor?: string;
  /** Values to mask wherever they turn up. */
  secrets?: readonly string[];
  /** Marks every record with `dry_run: true`. */
  dryRun?: boolean;
  /** Gives the head in the tenant's stack, if there is one. Appends and verdicts hold the log against it. */
  anchor?: () => Promise<Anchor | undefined>;
}

/** The key that a log is under, and those before it. */
interface Found {
  key: string;
  /** Absent until the log has shown them. */
  retired?: RetiredKey[];
  chain: Chain;
}

/** One tenant's audit log, safe to append to from many processes at once. */
export class AuditLog {
  /** Its file, or in words its place in a database. */
  readonly path: string;
  readonly tenant: string;
  readonly isDryRun: boolean;
  readonly #anchor: () => Promise<Anchor | undefined>;
  readonly #store: ChainStore;
  readonly #keys: () => AuditKeys;
  /** As the log was last found. */
  #found: Found;
  readonly #author: Author;
  readonly #redactor: Redactor;
  readonly #inTurn = serialQueue();

  constructor(options: AuditLogOptions | (Omit<AuditLogOptions, "path"> & { store: ChainStore })) {
    const { key, tenant, run, actor, secrets = [], dryRun = false } = options;
    if (!("store" in options || options.path)) throw InputError.at("path", "Give the path of the audit log's file.");
    this.#store = "store" in options ? options.store : fileStore(resolve(options.path));
    this.path = this.#store.name;
    this.tenant = tenant;
    this.isDryRun = dryRun;
    this.#anchor = options.anchor ?? (async () => undefined);
    this.#keys = () => options.keys?.() ?? { key };
    this.#found = { key, chain: new Chain(key, tenant) };
    this.#author = { run: run || randomUUID(), actor: actor || actorOf({}), dryRun };
    const keys = [key, this.#keys().next ?? ""].filter(({ length }) => length >= DISTINCTIVE_LENGTH);
    this.#redactor = new Redactor([...keys, ...secrets]);
  }

  /** Names the operator's key without giving it away. */
  get keyId(): string {
    return this.#found.chain.keyId;
  }

  addSecrets(values: Iterable<string>): void {
    this.#redactor.add(values);
  }

  /**
   * Puts the entries on disk, next to each other, and answers with the new head. With no entry it only checks that the
   * log can be extended; an empty log's head is then at `seq` -1.
   * @throws AuditError if the log is someone else's, is damaged at its end or cannot be written.
   */
  async append(...entries: AuditFields[]): Promise<Head> {
    const prepared = entries.map((fields) => prepareEntry(fields, this.#redactor));
    // Calls on one object land in the order in which they were made.
    return this.#inTurn(() => this.#write(({ chain }) => ({ chain, entries: prepared })));
  }

  /**
   * Has the log go on under the key `next`, unless it does already. Its records stay as they are.
   * @throws AuditError as `append` does.
   */
  async changeKey(next: string): Promise<void> {
    await this.#inTurn(() =>
      this.#write(({ chain, key, retired = [] }, { head, notes }) => {
        // A crash may have come between the record and its checkpoint.
        if (key === next)
          return { chain, entries: notes.length > 0 ? [{ kind: "operation", operation: "audit rekey" }] : [] };
        const entry = keyChangeEntry(this.tenant, { key, next }, retired, head);
        return { chain: new Chain(next, this.tenant), entries: [entry] };
      }),
    );
  }

  /** Whether the key with this id signed the log before its present one. */
  hasRetired(keyId: string): Promise<boolean> {
    return this.#read(async (chain) => keyId !== chain.keyId && chain.hasHadKey(keyId));
  }

  /** The newest record whose signature holds. */
  async head(): Promise<Head | undefined> {
    const record = await this.findLast(() => true);
    return record && headOf(record);
  }

  /** Whether the log holds that very record. It reads a few lines, however long the log. */
  contains(head: Head): Promise<boolean> {
    return this.#read((chain, snapshot) => holds(chain, snapshot, head));
  }

  /** @throws AuditError if the log is not the chain that its stack knows, or ends before the stack's head. */
  async requireAnchor(): Promise<void> {
    const anchor = await this.#anchor();
    await this.#read((chain, snapshot) => requireHeads(chain, snapshot, anchor));
  }

  /**
   * Sets aside what is left of the log, and begins a new chain with a record of the loss. The stack goes on refusing
   * it until it is given the new head, as `restartAuditLog` does.
   */
  async restart(details: Record<string, unknown>): Promise<void> {
    const { key, next = key } = this.#keys();
    const chain = new Chain(next, this.tenant);
    await this.#store.replace(`.lost-${new Date().toISOString().replace(/[-:.]/g, "")}`, (kept) => {
      const entry = prepareEntry({ ...details, kind: RESTART, kept }, this.#redactor);
      return this.#extend(chain, { head: ORIGIN }, [entry], true);
    });
    this.#found = { key: next, chain };
  }

  /** The newest record after `after` whose signature holds and that `predicate` accepts. */
  findLast(
    predicate: (record: AuditRecord) => boolean,
    { after = ORIGIN.seq }: { after?: number } = {},
  ): Promise<AuditRecord | undefined> {
    return this.#read(async (chain, snapshot) => {
      for await (const line of snapshot.newestFirst()) {
        const record = chain.open(line);
        if (record && record.seq <= after) break;
        if (record && predicate(record)) return record;
      }
      return undefined;
    });
  }

  /** The records as they stand, oldest first. Signatures are not checked, so that a damaged log can still be read. */
  async *records({ after }: { after?: number } = {}): AsyncIterable<AuditRecord> {
    for await (const [line] of this.#linesFrom(after === undefined ? undefined : after + 1)) {
      const record = parseRecord(line);
      if (record && (after === undefined || record.seq > after)) yield record;
    }
  }

  /** The records after number `after` whose signatures hold, in order. One that is out of its place is left out. */
  async *signedRecords(after = ORIGIN.seq): AsyncIterable<AuditRecord> {
    for await (const [line, chain] of this.#linesFrom(after + 1)) {
      const record = chain.open(line);
      if (!record || record.seq <= after) continue;
      after = record.seq;
      yield record;
    }
  }

  /** Whether the log is there, and its checkpoint's text. Read before `lines`, that is never ahead of them. */
  async traces(): Promise<{ exists: boolean; checkpoint?: string }> {
    const { exists, checkpoint } = await tracesOf(this.#store);
    return { exists, checkpoint: checkpoint && `${checkpoint.toString()}\n` };
  }

  async exists(): Promise<boolean> {
    return (await this.traces()).exists;
  }

  /** The log as JSON Lines, each with its line ending, unchecked. Wherever it is kept, the bytes are the same. */
  async *lines(): AsyncIterable<Buffer> {
    const snapshot = await this.#store.settledSnapshot();
    try {
      for await (const line of snapshot.oldestFirst()) yield Buffer.concat([line, Buffer.from("\n")]);
      if (snapshot.torn) yield snapshot.torn;
    } finally {
      await snapshot.close();
    }
  }

  async verifyChain(onRecord?: OnRecord): Promise<Verdict> {
    const [anchor] = await Promise.allSettled([this.#anchor()]);
    const verdict = await withSnapshot(this.#store.settledSnapshot(), async (snapshot) =>
      verify(
        (await this.#find(snapshot, { isFresh: true })).chain,
        snapshot,
        anchor.status === "fulfilled" ? anchor.value : undefined,
        onRecord,
      ),
    );
    if (anchor.status === "fulfilled" || !verdict.ok) return verdict;
    const message =
      `The audit log ${this.path} has ${countOf(verdict.records)} in order, but its stack cannot be read, so it is ` +
      `not known whether this is the right log and all of it. ${messageOf(anchor.reason)}`;
    return { ...verdict, ok: false, verdict: "unverified", stackHead: null, message };
  }

  /** The keys are read after the snapshot was taken, so they are never behind it. */
  async #find(snapshot: Snapshot, { isFresh = false } = {}): Promise<Found> {
    const key = await keyInUse(this.#keys(), this.tenant, snapshot, this.#store.keyId?.bind(this.#store));
    if (key === this.#found.key && this.#found.retired && !isFresh) return this.#found;
    const retired = await retiredKeysOf(key, this.tenant, snapshot);
    return (this.#found = { key, retired, chain: new Chain(key, this.tenant, retired) });
  }

  #read<T>(use: (chain: Chain, snapshot: Snapshot) => Promise<T>): Promise<T> {
    return withSnapshot(this.#store.snapshot(), async (snapshot) => use((await this.#find(snapshot)).chain, snapshot));
  }

  /** From record `seq` or a little before it, or else all of them. */
  async *#linesFrom(seq: number | undefined): AsyncIterable<[Buffer, Chain]> {
    const snapshot = await this.#store.snapshot();
    try {
      const { chain } = await this.#find(snapshot);
      const lines =
        seq === undefined ? snapshot.oldestFirst() : snapshot.onwardFrom(seq, (line) => chain.open(line)?.seq);
      for await (const line of lines) yield [line, chain];
    } finally {
      await snapshot.close();
    }
  }

  #extend(
    chain: Chain,
    from: { head: Head; first?: string },
    entries: AuditFields[],
    isNew: boolean,
  ): Extension & { head: Head } {
    const { lines, head } = chain.extend(from.head, entries, this.#author);
    const first = from.head.seq === ORIGIN.seq ? parseRecord(Buffer.from(`${lines[0]}`))?.sig : from.first;
    return {
      lines,
      head,
      checkpoint: chain.checkpoint(head),
      firstCheckpoint: isNew ? chain.checkpoint(ORIGIN) : undefined,
      savedHead: first === undefined ? undefined : { keyId: chain.keyId, ...head, first },
    };
  }

  /** @param choose Gives what to add, and the chain that signs it. */
  async #write(choose: (found: Found, from: Continuation) => { chain: Chain; entries: AuditFields[] }): Promise<Head> {
    const anchor = await this.#anchor();
    try {
      return await this.#store.exclusively(async (snapshot, write) => {
        const found = await this.#find(snapshot);
        const startOver = this.#store.savesHead ? restartAdvice(this.tenant) : snapshot.advice.startOver;
        const { head, notes } = await resume(found.chain, snapshot, startOver);
        await requireHeads(found.chain, snapshot, anchor);
        const { chain, entries } = choose(found, { head, notes });
        if (entries.length === 0) return head;
        const first = this.#store.savesHead ? await firstRecord(found.chain, snapshot.oldestFirst()) : undefined;
        const isNew = !snapshot.checkpoint && head.seq === ORIGIN.seq;
        // A new key's first record is the one that says so.
        const all = chain === found.chain ? [...notes, ...entries] : [...entries, ...notes];
        const extension = this.#extend(chain, { head, first: first?.sig }, all, isNew);
        await write(extension);
        return extension.head;
      });
    } catch (cause) {
      if (cause instanceof AuditError || cause instanceof DatabaseError) throw cause;
      const message =
        `The audit log ${this.path} cannot be written (${messageOf(cause)}).` +
        " Put that right, or name another file with --audit-log or HIVEFORGE_AUDIT_LOG.";
      throw new AuditError("unwritable", message, { cause });
    }
  }
}
