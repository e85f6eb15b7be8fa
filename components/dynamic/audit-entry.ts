import { anchorAt, openAnchoredLog } from "../../audit/anchored-log";
import type { Anchor } from "../../audit/records";
import { parseReport } from "../../host/report";
import { recordOutcome } from "../../state/journal";
import type { Handler } from "./handler";

export interface AuditEntryInputs {
  slug: string;
  server: string;
  phase: string;
  /** The Command's id, which is new each time that it runs. */
  execution: string;
  /** What it printed, already redacted. */
  report: string;
}

/** Appends the results of the Command that it follows. */
export const auditEntry: Handler<AuditEntryInputs, { anchor: Anchor }> = {
  isStale: (stored, inputs) => stored.execution !== inputs.execution,
  async derive({ slug, server, phase, execution, report }, stored) {
    const log = await openAnchoredLog(slug, stored?.anchor, process.env);
    const head = await recordOutcome(log, { server, phase, execution, steps: parseReport(report) });
    return { anchor: anchorAt(log, head) };
  },
};
