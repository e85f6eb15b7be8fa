/*
 * A log and its checkpoint can be replaced together, so two heads are kept apart from them. The stack's resources hold
 * an anchor, which only the engine can move. Every append also saves its head in the backend, beside the stack.
 */
import { parseObject } from "../core/data";
import { type Chain, ORIGIN } from "./chain";
import { BRING_THE_KEY, restartAdvice } from "./errors";
import type { Anchor, AuditRecord, Head, SavedHead } from "./records";
import type { Snapshot } from "./snapshot";

/** Where a tenant's head is saved, under the backend's root. The engine keeps to `.pulumi`. */
export const savedHeadKey = (slug: string): string => `hiveforge-heads/${slug}.json`;

export function parseSavedHead(text: string | undefined): SavedHead | undefined {
  const { keyId, seq, sig, first } = parseObject(text ?? "") ?? {};
  const isWhole = Number.isSafeInteger(seq) && [keyId, sig, first].every((value) => typeof value === "string");
  return isWhole ? ({ keyId, seq, sig, first } as SavedHead) : undefined;
}

/** Whether the log holds that very record. It reads a few lines, however long the log. */
export async function holds(chain: Chain, snapshot: Snapshot, head: Head): Promise<boolean> {
  if (head.seq === ORIGIN.seq) return head.sig === ORIGIN.sig;
  for await (const line of snapshot.onwardFrom(head.seq, (each) => chain.open(each)?.seq)) {
    const record = chain.open(line);
    if (record && record.seq >= head.seq) return record.seq === head.seq && record.sig === head.sig;
  }
  return false;
}

/** The first of the lines, if its signature holds. */
export async function firstRecord(chain: Chain, lines: AsyncIterable<Buffer>): Promise<AuditRecord | undefined> {
  for await (const line of lines) return chain.open(line);
  return undefined;
}

/**
 * The heads that a log must hold, oldest first. A saved head of another chain is left out, as it may be left over
 * from a tenant that was destroyed: it is the stack's anchor that says which chain is the right one.
 */
export async function requiredHeads(chain: Chain, snapshot: Snapshot, anchor: Anchor | undefined): Promise<Anchor[]> {
  const { savedHead } = snapshot;
  const isSameChain = savedHead && savedHead.first === (await firstRecord(chain, snapshot.oldestFirst()))?.sig;
  return [...(anchor ? [anchor] : []), ...(isSameChain ? [savedHead] : [])].sort((a, b) => a.seq - b.seq);
}

export interface Mismatch {
  verdict: "wrong-key" | "missing" | "truncated" | "replaced";
  message: string;
}

/** Says how a log fails to hold these heads, if it does. */
export async function mismatchOf(
  chain: Chain,
  snapshot: Snapshot,
  heads: readonly Anchor[],
): Promise<Mismatch | undefined> {
  const { tenant } = chain;
  const foreign = heads.find(({ keyId }) => !chain.hasHadKey(keyId));
  if (foreign) {
    const finding = `The audit log of ${tenant} is signed with the key ${foreign.keyId}, and the key here is ${chain.keyId}.`;
    return { verdict: "wrong-key", message: `${finding} ${BRING_THE_KEY} ${restartAdvice(tenant)}` };
  }
  for (const head of heads) {
    if (await holds(chain, snapshot, head)) continue;
    const [verdict, cause] = await causeOf(chain, snapshot, head);
    const finding = `The stack of ${tenant} knows record ${heads.at(-1)?.seq} of its audit log, which ${snapshot.name} does not hold: ${cause}.`;
    return { verdict, message: `${finding} ${snapshot.advice.findNewest} ${restartAdvice(tenant)}` };
  }
  return undefined;
}

async function causeOf(chain: Chain, snapshot: Snapshot, head: Head): Promise<[Mismatch["verdict"], string]> {
  if (!snapshot.exists) return ["missing", "there is no such log"];
  const first = await firstRecord(chain, snapshot.oldestFirst());
  const last = await firstRecord(chain, snapshot.newestFirst());
  if (first?.dry_run) return ["replaced", "that is the log of dry runs"];
  const isOtherChain = first && snapshot.savedHead && snapshot.savedHead.first !== first.sig;
  if (isOtherChain || (last && last.seq >= head.seq)) return ["replaced", "it has other records"];
  return ["truncated", "it ends sooner, so it was cut back or begun again"];
}
