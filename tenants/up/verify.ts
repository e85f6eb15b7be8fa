import type { Failure } from "../../state/results";
import { proveOperatorKey } from "./operator-key";
import type { Run } from "./start-and-end";
import { verifySites } from "./verify-sites";

/** Asks from this machine what the servers' own probes cannot tell. Answers what is wrong, if anything is. */
export async function verify(run: Run): Promise<Failure | undefined> {
  const { operatorKey } = run.options;
  return (operatorKey ? await proveOperatorKey(run.spec, run.after, operatorKey) : undefined) ?? verifySites(run);
}
