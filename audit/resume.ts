import { mismatchOf, requiredHeads } from "./anchor";
import { type Chain, ORIGIN, claimsOf, follows, headOf } from "./chain";
import { AuditError, type AuditProblem } from "./errors";
import { ownershipError } from "./ownership";
import {
  type Anchor,
  type AuditFields,
  type AuditRecord,
  CHECKPOINT_LOST,
  EARLIER_LOG,
  type Head,
  TORN_LINE,
} from "./records";
import type { Snapshot } from "./snapshot";
import { countOf } from "./verify";

/** Small enough to fit a record once it is encoded. */
const TORN_PIECE_BYTES = 512 * 1024;

/** Refuses a log that is not the chain which the stack knows, or that ends before the stack's head. */
export async function requireHeads(chain: Chain, snapshot: Snapshot, anchor: Anchor | undefined): Promise<void> {
  const mismatch = await mismatchOf(chain, snapshot, await requiredHeads(chain, snapshot, anchor));
  if (mismatch) throw new AuditError(mismatch.verdict === "wrong-key" ? "wrong-key" : "missing", mismatch.message);
}

export interface Continuation {
  head: Head;
  notes: AuditFields[];
}

/**
 * Finds where a chain goes on, reading only back to its checkpoint, and what must be put on record first.
 * Throws rather than let a new checkpoint cover up damage.
 * @param startOver What to tell someone who cannot mend the log.
 */
export async function resume(chain: Chain, snapshot: Snapshot, startOver: string): Promise<Continuation> {
  const { restore, dropCheckpoint } = snapshot.advice;
  const refusal = (problem: AuditProblem, finding: string): AuditError =>
    new AuditError(problem, `The audit log ${snapshot.name} ${finding} ${startOver}`);
  const altered = (): AuditError =>
    refusal("altered", `is altered near its end; "hiveforge audit verify" says where. ${restore}`);

  const foreign = await ownershipError(chain, snapshot);
  if (foreign) throw new AuditError(foreign.problem, `${foreign.message} ${startOver}`);
  const checkpointed = chain.openCheckpoint(snapshot.checkpoint);
  if (snapshot.checkpoint && !checkpointed && !chain.openRetiredCheckpoint(snapshot.checkpoint)) {
    throw refusal("bad-checkpoint", `has a damaged checkpoint. ${dropCheckpoint}`);
  }

  let newest: AuditRecord | undefined;
  let oldest: AuditRecord | undefined;
  for await (const line of snapshot.newestFirst()) {
    const record = chain.open(line);
    if (!record && (claimsOf(line).tenant ?? chain.tenant) !== chain.tenant) {
      throw refusal("wrong-tenant", `ends in a record of another tenant than "${chain.tenant}". ${restore}`);
    }
    if (!record || (oldest && !follows(oldest, record))) throw altered();
    newest ??= record;
    oldest = record;
    if (!checkpointed || record.seq <= checkpointed.seq) break;
  }
  const head = headOf(newest ?? ORIGIN);

  if (checkpointed && checkpointed.seq > head.seq) {
    const counted = `its checkpoint counts ${countOf(checkpointed.seq + 1)}. ${restore}`;
    throw snapshot.exists
      ? refusal("truncated", `is truncated: ${counted}`)
      : refusal("missing", `is missing, though ${counted}`);
  }
  if (checkpointed && oldest && oldest.sig !== checkpointed.sig && !follows(oldest, checkpointed)) throw altered();
  // A first write is always preceded by a checkpoint, so this is some other file and not ours to overwrite.
  if (!checkpointed && !newest && snapshot.torn) throw refusal("altered", "holds no record. Check the path.");

  const notes = snapshot.torn ? tornNotes(snapshot.torn) : [];
  if (!checkpointed && newest) notes.push({ kind: CHECKPOINT_LOST });
  if (!newest && snapshot.savedHead) notes.unshift({ kind: EARLIER_LOG, last_head: headOf(snapshot.savedHead) });
  return { head, notes };
}

function tornNotes(torn: Buffer): AuditFields[] {
  const notes: AuditFields[] = [];
  for (let at = 0; at < torn.length; at += TORN_PIECE_BYTES) {
    const piece = torn.subarray(at, at + TORN_PIECE_BYTES);
    notes.push({ kind: TORN_LINE, length: piece.length, base64: piece.toString("base64") });
  }
  return notes;
}
