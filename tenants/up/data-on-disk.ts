import { type History, serverIn } from "../../state/history";
import type { TenantState } from "../stack/state";

/**
 * Whether the phase `services` has ever begun on a server. Nothing before it puts a customer's data there. The stack
 * does not list a phase that failed or was cut short, so the history is asked. Where it cannot tell, the answer is yes.
 */
export function mayHoldData(state: TenantState, history: History, label: string): boolean {
  const readyAt = state.auditEntry(label, "ready")?.anchor.seq;
  if (readyAt === undefined || !state.auditEntry(label, "hardening")) return false;
  // Only `audit restart` anchors a phase at record 0, and what came before that is lost.
  const isKnown = readyAt > 0 && history.completeFrom <= readyAt && readyAt <= history.head.seq;
  const begunAt = serverIn(history, label)?.servicesBegunAt ?? -1;
  return state.auditEntry(label, "services") !== undefined || !isKnown || begunAt > readyAt;
}
