import type { AuditLog } from "../../audit/log";
import type { TenantState } from "../stack/state";

/**
 * Whether the phase `services` has ever begun on a server. Nothing before it puts a customer's data there. The stack
 * does not list a phase that failed or was cut short, so the log is asked, and where it cannot tell the answer is yes.
 */
export async function mayHoldData(state: TenantState, log: AuditLog, label: string): Promise<boolean> {
  const ready = state.auditEntry(label, "ready");
  if (!ready || !state.auditEntry(label, "hardening")) return false;
  if (state.auditEntry(label, "services")) return true;
  try {
    // Only `audit restart` anchors a phase at record 0, and what came before that is lost.
    if (ready.anchor.seq === 0 || !(await log.contains(ready.anchor))) return true;
    const intent = await log.findLast(
      ({ kind, server, phase }) => kind === "intent" && server === label && phase === "services",
    );
    return intent !== undefined && intent.seq > ready.anchor.seq;
  } catch {
    return true;
  }
}
