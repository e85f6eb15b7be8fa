import { mismatchOf, requiredHeads } from "./anchor";
import { type Chain, ORIGIN, follows } from "./chain";
import { restartAdvice } from "./errors";
import { ownershipError } from "./ownership";
import { type Anchor, type AuditRecord, CHECKPOINT_LOST, EARLIER_LOG, type Head, RESTART, TORN_LINE } from "./records";
import type { Snapshot } from "./snapshot";

export interface Verdict {
  ok: boolean;
  verdict:
    | "intact"
    | "restarted"
    | "altered"
    | "truncated"
    | "replaced"
    | "torn"
    | "wrong-key"
    | "no-checkpoint"
    | "missing"
    | "unverified";
  /** The first record, from 0, that is altered, cut off or torn. */
  badIndex: number | null;
  /** How many records hold, counted from the first. */
  records: number;
  /** The newest record that the stack knows, or null if the log was held against no stack. */
  stackHead: number | null;
  /** What was found and what to do. */
  message: string;
}

export function countOf(records: number): string {
  return `${records} ${records === 1 ? "record" : "records"}`;
}

/** Is given each line that has passed, with its record. */
export type OnRecord = (line: Buffer, record: AuditRecord) => Promise<void>;

/** Checks every record in order, in constant memory, and then that the log reaches the stack's head. */
export async function verify(chain: Chain, snapshot: Snapshot, anchor?: Anchor, onRecord?: OnRecord): Promise<Verdict> {
  const { restore, keepEvidence, restoreCheckpoint } = snapshot.advice;
  // Once the stack is gone, the saved head alone says which chain is the tenant's.
  const heads = await requiredHeads(chain, snapshot, anchor ?? snapshot.savedHead);
  const stackHead = heads.at(-1)?.seq ?? null;
  const mismatch = await mismatchOf(chain, snapshot, heads);
  let head: Head = ORIGIN;
  const found = (verdict: Verdict["verdict"], finding: string): Verdict => ({
    ok: verdict === "intact" || verdict === "restarted",
    verdict,
    badIndex: ["altered", "truncated", "torn"].includes(verdict) ? head.seq + 1 : null,
    records: head.seq + 1,
    stackHead,
    message: `The audit log ${snapshot.name} ${finding}`,
  });
  const lost = stackHead === null ? "" : ` ${restartAdvice(chain.tenant)}`;
  const altered = (how: string): Verdict => {
    const line = head.seq + 1 + (snapshot.firstLine ?? 1);
    return found("altered", `is altered at record ${head.seq + 1} (line ${line}): ${how}. ${keepEvidence}${lost}`);
  };

  if (mismatch?.verdict === "missing" || mismatch?.verdict === "wrong-key") {
    return { ...found(mismatch.verdict, ""), message: mismatch.message };
  }
  if (!snapshot.exists) {
    return found("missing", snapshot.checkpoint ? `is gone, though its checkpoint is there. ${restore}` : NEVER_THERE);
  }
  const foreign = await ownershipError(chain, snapshot);
  if (foreign) return { ...found("wrong-key", ""), message: foreign.message + lost };

  const retired = chain.openRetiredCheckpoint(snapshot.checkpoint);
  const checkpointed = retired ?? chain.openCheckpoint(snapshot.checkpoint);
  let incidents = "";
  let first: AuditRecord | undefined;
  for await (const line of snapshot.oldestFirst()) {
    const record = chain.open(line);
    if (!record) return altered("it is not what was signed");
    if (!follows(record, head)) return altered("a record was removed, inserted or moved there");
    if (record.seq === checkpointed?.seq && record.sig !== checkpointed.sig)
      return altered("the checkpoint names another");
    if (record.kind === CHECKPOINT_LOST) {
      incidents = ` Record ${record.seq} notes a lost checkpoint: records cut off just before it would not show.`;
    } else if (record.kind === TORN_LINE) {
      incidents ||= ` Record ${record.seq} keeps a line that a crash tore.`;
    }
    first ??= record;
    head = record;
    if (onRecord) await onRecord(line, record);
  }

  const records = countOf(head.seq + 1);
  if (checkpointed && checkpointed.seq > head.seq) {
    return found(
      "truncated",
      `is truncated: it has ${records}, its checkpoint counts ${checkpointed.seq + 1}. ${restore}${lost}`,
    );
  }
  if (mismatch) return { ...found(mismatch.verdict, ""), message: mismatch.message };
  if (!checkpointed || retired) {
    const which = retired ? "only a retired key's" : snapshot.checkpoint ? "a damaged" : "no";
    return found(
      "no-checkpoint",
      `has ${records} in order but ${which} checkpoint, ` +
        `so records cut off its end would not show. ${restoreCheckpoint}`,
    );
  }
  if (snapshot.torn) {
    return found("torn", `ends in a torn line after ${records}, as after a crash. Leave it: the next run records it.`);
  }
  const scope = scopeOf(head, stackHead, first);
  if (first?.kind === RESTART)
    return found("restarted", `${lossIn(first)} Since then: ${records}, in order.${scope}${incidents}`);
  const earlier =
    first?.kind === EARLIER_LOG ? " Record 0 notes an earlier log of this tenant, which is not part of it." : "";
  return found("intact", `is intact: ${records}.${scope}${earlier}${incidents}`);
}

/** Says what was not checked, if anything. */
function scopeOf(end: Head, stackHead: number | null, first: AuditRecord | undefined): string {
  if (stackHead === null && first?.dry_run)
    return " It is the log of dry runs, which have no stack to hold it against.";
  if (stackHead === null) {
    return " It was held against no stack, so a log that was swapped or cut back together with its checkpoint would not show.";
  }
  return stackHead < end.seq
    ? ` Its stack knows it up to record ${stackHead}; only the checkpoint vouches for the rest.`
    : "";
}

function lossIn({ ts, actor, last_head: last, kept }: AuditRecord): string {
  const known = last ? `, which had reached record ${(last as Head).seq},` : "";
  const rest = kept ? `What was left of it is in ${kept}.` : "Nothing was left of it.";
  return `was restarted by ${actor} at ${ts}, as the chain before it${known} was lost. ${rest}`;
}

const NEVER_THERE = "does not exist. Check the tenant or the path, or bring the log over from the machine that has it.";
