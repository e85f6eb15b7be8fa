import type { TenantResult } from "../../tenants/types";
import { EXIT, type Invocation } from "../invocation";
import { type Line, green, red } from "../output/text";
import { failureLines } from "./tenant";

export const FINISH_WITH_UP = "The next `hiveforge up` finishes it.";

/** Ends a command that changed a peer or a secret. Its verdict goes to standard error, with the progress. */
export function reportAmendment(invocation: Invocation, result: TenantResult, done: string): void {
  const failed: Line[] = [
    [red("✗ "), `The change is stored, but the run that applies it failed. ${FINISH_WITH_UP}`],
    ...failureLines(result.error),
  ];
  invocation.err.lines(["", ...(result.error ? failed : [[green("✓ "), done]])]);
  if (!result.audit.ok) invocation.err.line([red("✗ "), `The audit log does not verify: ${result.audit.verdict}.`]);
  if (result.error || !result.audit.ok) invocation.exitCode = EXIT.failed;
  if (invocation.json) invocation.out.json(result);
}
