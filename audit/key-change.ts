/*
 * A chain goes on under a new key with a `key-change` record, signed with that key. The record's `prev_sig` fixes all that
 * came before it, so whoever kept the old key cannot rewrite that. It also holds the earlier keys, encrypted with the new
 * one, so the new key alone verifies the whole log.
 */
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { firstRecord } from "./anchor";
import { Chain, type RetiredKey, keyIdOf, parseRecord } from "./chain";
import { type AuditFields, type AuditRecord, type Head, KEY_CHANGE } from "./records";
import { deriveKey } from "./signer";
import type { Snapshot } from "./snapshot";

const [IV_BYTES, TAG_BYTES] = [12, 16];

/** The operator's key, and while it is being changed the one that takes its place. */
export interface AuditKeys {
  key: string;
  next?: string;
}

const cipherKey = (key: string, tenant: string): Buffer => deriveKey(key, `hiveforge audit retired keys v1 ${tenant}`);

/** @param head The last record under the old key. */
export function keyChangeEntry(
  tenant: string,
  { key, next }: Required<AuditKeys>,
  retired: readonly RetiredKey[],
  head: Head,
): AuditFields {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv("aes-256-gcm", cipherKey(next, tenant), iv);
  const body = Buffer.concat([cipher.update(JSON.stringify([...retired, { key, last: head.seq }])), cipher.final()]);
  const encrypted = Buffer.concat([iv, cipher.getAuthTag(), body]).toString("base64");
  return { kind: KEY_CHANGE, old_key_id: keyIdOf(key), key_id: keyIdOf(next), retired: encrypted };
}

function retiredIn({ tenant, retired }: AuditRecord, key: string): RetiredKey[] {
  const bytes = Buffer.from(`${retired}`, "base64");
  const iv = bytes.subarray(0, IV_BYTES);
  const decipher = createDecipheriv("aes-256-gcm", cipherKey(key, tenant), iv, { authTagLength: TAG_BYTES });
  decipher.setAuthTag(bytes.subarray(IV_BYTES, IV_BYTES + TAG_BYTES));
  const text = Buffer.concat([decipher.update(bytes.subarray(IV_BYTES + TAG_BYTES)), decipher.final()]);
  return JSON.parse(text.toString()) as RetiredKey[];
}

async function firstOf(lines: AsyncIterable<Buffer>): Promise<Buffer | undefined> {
  for await (const line of lines) return line;
  return undefined;
}

/** Bisects to the first record that the chain's key has signed. In a damaged log it may find another, or none. */
async function firstUnderKey(chain: Chain, snapshot: Snapshot): Promise<AuditRecord | undefined> {
  const seqOf = (line: Buffer): number | undefined => parseRecord(line)?.seq;
  const recordAt = async (seq: number): Promise<AuditRecord | undefined> => {
    for await (const line of snapshot.onwardFrom(seq, seqOf)) if ((seqOf(line) ?? seq) >= seq) return chain.open(line);
    return undefined;
  };
  let [before, first] = [0, await firstRecord(chain, snapshot.newestFirst())];
  for (let high = first?.seq ?? 0; high - before > 1;) {
    const middle = Math.floor((before + high) / 2);
    const record = await recordAt(middle);
    if (record) [high, first] = [middle, record];
    else before = middle;
  }
  return first;
}

/** The keys that a log had before `key`. It reads one line of a log that has had no other. Undefined if the log does not show that. */
export async function retiredKeysOf(
  key: string,
  tenant: string,
  snapshot: Snapshot,
): Promise<RetiredKey[] | undefined> {
  const chain = new Chain(key, tenant);
  const oldest = await firstOf(snapshot.oldestFirst());
  if (!oldest) return undefined;
  if (chain.open(oldest)) return [];
  const first = await firstUnderKey(chain, snapshot);
  if (first?.kind === KEY_CHANGE) return retiredIn(first, key);
  for await (const line of snapshot.oldestFirst()) {
    const record = line.includes(KEY_CHANGE) ? chain.open(line) : undefined;
    if (record?.kind === KEY_CHANGE) return retiredIn(record, key);
  }
  return undefined;
}

/**
 * Which of the two keys a log is under.
 * @param installationKeyId Tells which key a new log must have, if its store takes only one.
 */
export async function keyInUse(
  { key, next }: AuditKeys,
  tenant: string,
  snapshot: Snapshot,
  installationKeyId?: () => Promise<string | undefined>,
): Promise<string> {
  if (next === undefined) return key;
  if (!snapshot.exists && !snapshot.checkpoint) return (await installationKeyId?.()) === keyIdOf(key) ? key : next;
  const chain = new Chain(next, tenant);
  return (chain.openCheckpoint(snapshot.checkpoint) ?? (await firstRecord(chain, snapshot.newestFirst()))) ? next : key;
}
