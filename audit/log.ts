import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { InputError, messageOf } from "../core/errors";
import { serialQueue } from "../core/lock";
import { DatabaseError } from "../database/sql";
import { firstRecord, holds } from "./anchor";
import { actorOf } from "./author";
import { type Author, Chain, ORIGIN, headOf, parseRecord } from "./chain";
import type { ChainStore, Extension } from "./chain-store";
import { prepareEntry } from "./entry";
import { AuditError, restartAdvice } from "./errors";
import { fileStore } from "./file-store";
import { type Anchor, type AuditFields, type AuditRecord, type Head, RESTART } from "./records";
import { DISTINCTIVE_LENGTH, Redactor } from "./redact";
import { type Continuation, requireHeads, resume } from "./resume";
import { tracesOf, withSnapshot } from "./snapshot";
import { type Verdict, countOf, verify } from "./verify";

export { AuditError, type AuditProblem } from "./errors";
export type * from "./records";
export type { Verdict } from "./verify";

export interface AuditLogOptions {
  /** The JSON Lines file. It and its folder are made by the first append. */
  path: string;
  /** The operator's audit key, from which the tenant's is derived. */
  key: string;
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

/** One tenant's audit log, safe to append to from many processes at once. */
export class AuditLog {
  /** Its file, or in words its place in a database. */
  readonly path: string;
  readonly tenant: string;
  /** Names the operator's key without giving it away. */
  readonly keyId: string;
  readonly isDryRun: boolean;
  readonly #anchor: () => Promise<Anchor | undefined>;
  readonly #store: ChainStore;
  readonly #chain: Chain;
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
    this.#chain = new Chain(key, tenant);
    this.keyId = this.#chain.keyId;
    this.#author = { run: run || randomUUID(), actor: actor || actorOf({}), dryRun };
    this.#redactor = new Redactor(key.length >= DISTINCTIVE_LENGTH ? [key, ...secrets] : secrets);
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
    return this.#inTurn(() => this.#write(prepared));
  }

  /** The newest record whose signature holds. */
  async head(): Promise<Head | undefined> {
    const record = await this.findLast(() => true);
    return record && headOf(record);
  }

  /** Whether the log holds that very record. It reads a few lines, however long the log. */
  contains(head: Head): Promise<boolean> {
    return withSnapshot(this.#store.snapshot(), (snapshot) => holds(this.#chain, snapshot, head));
  }

  /** @throws AuditError if the log is not the chain that its stack knows, or ends before the stack's head. */
  async requireAnchor(): Promise<void> {
    const anchor = await this.#anchor();
    await withSnapshot(this.#store.snapshot(), (snapshot) => requireHeads(this.#chain, snapshot, anchor));
  }

  /**
   * Sets aside what is left of the log, and begins a new chain with a record of the loss. The stack goes on refusing
   * it until it is given the new head, as `restartAuditLog` does.
   */
  async restart(details: Record<string, unknown>): Promise<void> {
    await this.#store.replace(`.lost-${new Date().toISOString().replace(/[-:.]/g, "")}`, (kept) => {
      const entry = prepareEntry({ ...details, kind: RESTART, kept }, this.#redactor);
      return this.#extend({ head: ORIGIN, notes: [] }, [entry], true);
    });
  }

  /** The newest record after `after` whose signature holds and that `predicate` accepts. */
  findLast(
    predicate: (record: AuditRecord) => boolean,
    { after = ORIGIN.seq }: { after?: number } = {},
  ): Promise<AuditRecord | undefined> {
    return withSnapshot(this.#store.snapshot(), async (snapshot) => {
      for await (const line of snapshot.newestFirst()) {
        const record = this.#chain.open(line);
        if (record && record.seq <= after) break;
        if (record && predicate(record)) return record;
      }
      return undefined;
    });
  }

  /** The records as they stand, oldest first. Signatures are not checked, so that a damaged log can still be read. */
  async *records({ after }: { after?: number } = {}): AsyncIterable<AuditRecord> {
    for await (const line of this.#linesFrom(after === undefined ? undefined : after + 1)) {
      const record = parseRecord(line);
      if (record && (after === undefined || record.seq > after)) yield record;
    }
  }

  /** The records after number `after` whose signatures hold, in order. One that is out of its place is left out. */
  async *signedRecords(after = ORIGIN.seq): AsyncIterable<AuditRecord> {
    for await (const line of this.#linesFrom(after + 1)) {
      const record = this.#chain.open(line);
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

  async verifyChain(): Promise<Verdict> {
    const [anchor] = await Promise.allSettled([this.#anchor()]);
    const verdict = await withSnapshot(this.#store.settledSnapshot(), (snapshot) =>
      verify(this.#chain, snapshot, anchor.status === "fulfilled" ? anchor.value : undefined),
    );
    if (anchor.status === "fulfilled" || !verdict.ok) return verdict;
    const message =
      `The audit log ${this.path} has ${countOf(verdict.records)} in order, but its stack cannot be read, so it is ` +
      `not known whether this is the right log and all of it. ${messageOf(anchor.reason)}`;
    return { ...verdict, ok: false, verdict: "unverified", stackHead: null, message };
  }

  /** From record `seq` or a little before it, or else all of them. */
  async *#linesFrom(seq: number | undefined): AsyncIterable<Buffer> {
    const snapshot = await this.#store.snapshot();
    try {
      yield* seq === undefined
        ? snapshot.oldestFirst()
        : snapshot.onwardFrom(seq, (line) => this.#chain.open(line)?.seq);
    } finally {
      await snapshot.close();
    }
  }

  #extend(from: Continuation & { first?: string }, entries: AuditFields[], isNew: boolean): Extension & { head: Head } {
    const { lines, head } = this.#chain.extend(from.head, [...from.notes, ...entries], this.#author);
    const first = from.head.seq === ORIGIN.seq ? parseRecord(Buffer.from(`${lines[0]}`))?.sig : from.first;
    return {
      lines,
      head,
      checkpoint: this.#chain.checkpoint(head),
      firstCheckpoint: isNew ? this.#chain.checkpoint(ORIGIN) : undefined,
      savedHead: first === undefined ? undefined : { keyId: this.keyId, ...head, first },
    };
  }

  async #write(entries: AuditFields[]): Promise<Head> {
    const anchor = await this.#anchor();
    try {
      return await this.#store.exclusively(async (snapshot, write) => {
        const startOver = this.#store.savesHead ? restartAdvice(this.tenant) : snapshot.advice.startOver;
        const from = await resume(this.#chain, snapshot, startOver);
        await requireHeads(this.#chain, snapshot, anchor);
        if (entries.length === 0) return from.head;
        const first = this.#store.savesHead ? await firstRecord(this.#chain, snapshot.oldestFirst()) : undefined;
        const isNew = !snapshot.checkpoint && from.head.seq === ORIGIN.seq;
        const extension = this.#extend({ ...from, first: first?.sig }, entries, isNew);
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
