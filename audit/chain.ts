import { parseObject } from "../core/data";
import { InputError } from "../core/errors";
import { AuditError } from "./errors";
import type { AuditFields, AuditRecord, Head } from "./records";
import { Signer, deriveKey } from "./signer";

/** The head of a chain that has no record yet. */
export const ORIGIN: Head = { seq: -1, sig: "0".repeat(64) };

export const MAX_RECORD_BYTES = 1024 * 1024;

/** Who writes, unless an entry says otherwise. */
export interface Author {
  run: string;
  actor: string;
  dryRun: boolean;
}

/** A key that a chain had before. It counts only for the records that it had signed when it was replaced. */
export interface RetiredKey {
  key: string;
  /** The number of its last record. */
  last: number;
}

/** One tenant's chain under its present key: how records and checkpoints are made and checked, wherever they are kept. */
export class Chain {
  /** Names the operator's key, the same for every tenant, without giving it away. */
  readonly keyId: string;
  readonly #records: Signer;
  // A key of their own, so that an old record cannot pass for a checkpoint.
  readonly #checkpoints: Signer;
  /** Oldest first. */
  readonly #earlier: { chain: Chain; last: number }[];

  constructor(
    key: string,
    readonly tenant: string,
    retired: readonly RetiredKey[] = [],
  ) {
    if (!key) throw InputError.at("key", "The audit key is empty. Give a long random text.");
    if (!isTenantName(tenant)) throw InputError.at("tenant", "Give the tenant's slug, of 1 to 200 characters.");
    this.keyId = keyIdOf(key);
    this.#records = new Signer(key, `hiveforge audit v1 ${tenant}`);
    this.#checkpoints = new Signer(key, `hiveforge audit checkpoint v1 ${tenant}`);
    this.#earlier = retired.map(({ key: old, last }) => ({ chain: new Chain(old, tenant), last }));
  }

  /** Whether this key signs the chain, or once did. */
  hasHadKey(keyId: string): boolean {
    return keyId === this.keyId || this.#earlier.some(({ chain }) => chain.keyId === keyId);
  }

  /** Signs `entries`, which are plain JSON data, as the records that follow `head`. */
  extend(head: Head, entries: readonly AuditFields[], author: Author): { lines: string[]; head: Head } {
    const ts = new Date().toISOString();
    const lines = entries.map(({ sig, dry_run, ...fields }) => {
      const seq = head.seq + 1;
      const signed = this.#records.sign({
        ...fields,
        ...(author.dryRun && { dry_run: true }),
        v: 1,
        seq,
        ts,
        tenant: this.tenant,
        run: fields.run ?? author.run,
        actor: fields.actor ?? author.actor,
        prev_sig: head.sig,
      });
      if (Buffer.byteLength(signed.text) > MAX_RECORD_BYTES) {
        throw new AuditError("bad-entry", `A "${fields.kind}" audit record is over 1 MiB. Shorten it or split it.`);
      }
      head = { seq, sig: signed.sig };
      return signed.text;
    });
    return { lines, head };
  }

  /** The record in `line`, if its signature holds. */
  open(line: Buffer): AuditRecord | undefined {
    const seq = this.#earlier.length > 0 ? parseRecord(line)?.seq : undefined;
    const earlier = this.#earlier.find(({ last }) => seq !== undefined && seq <= last);
    return earlier?.chain.open(line) ?? (this.#records.open(line) as AuditRecord | undefined);
  }

  checkpoint(head: Head): string {
    return this.#checkpoints.sign({ v: 1, tenant: this.tenant, key_id: this.keyId, head }).text;
  }

  /** The head that a checkpoint vouches for, if its signature holds. */
  openCheckpoint(checkpoint: Buffer | undefined): Head | undefined {
    return checkpoint && (this.#checkpoints.open(checkpoint)?.head as Head | undefined);
  }

  /** The same for a checkpoint from before the key was changed. Whoever kept that key can make one. */
  openRetiredCheckpoint(checkpoint: Buffer | undefined): Head | undefined {
    return this.#earlier.map(({ chain }) => chain.openCheckpoint(checkpoint)).find(Boolean);
  }
}

export function keyIdOf(key: string): string {
  return deriveKey(key, "hiveforge audit key id v1").toString("hex", 0, 8);
}

export function follows(record: AuditRecord, head: Head): boolean {
  return record.seq === head.seq + 1 && record.prev_sig === head.sig;
}

export function headOf({ seq, sig }: Head): Head {
  return { seq, sig };
}

/** The record in `line`, if it has the shape of one. Its signature is not checked. */
export function parseRecord(line: Buffer): AuditRecord | undefined {
  const value = parseObject(line.toString());
  const texts = ["ts", "tenant", "run", "actor", "kind", "prev_sig", "sig"];
  const shaped = typeof value?.seq === "number" && texts.every((name) => typeof value[name] === "string");
  return shaped ? (value as AuditRecord) : undefined;
}

/** Whether `line` has the shape of a checkpoint. Its signature is not checked. */
export function isCheckpoint(line: Buffer): boolean {
  const value = parseObject(line.toString());
  return value?.head !== undefined && value.key_id !== undefined && value.seq === undefined;
}

/** What a record or a checkpoint says about whose it is, unchecked. */
export function claimsOf(bytes: Buffer | undefined): { tenant?: string; keyId?: string } {
  const { tenant, key_id: keyId } = (bytes && parseObject(bytes.toString())) ?? {};
  return {
    tenant: isTenantName(tenant) ? tenant : undefined,
    keyId: typeof keyId === "string" && /^[0-9a-f]{16}$/.test(keyId) ? keyId : undefined,
  };
}

export function isTenantName(name: unknown): name is string {
  return typeof name === "string" && /^\P{Cc}{1,200}$/u.test(name);
}
