import { messageOf } from "../../core/errors";
import { connect } from "../../ssh/client";
import { opsLogin } from "../../ssh/logins";
import type { Failure } from "../../state/results";
import { operatorLogin } from "./login-checks";
import type { Run } from "./start-and-end";
import { verifySites } from "./verify-sites";

/** Asks from this machine what the servers' own probes cannot tell. Answers what is wrong, if anything is. */
export async function verify(run: Run): Promise<Failure | undefined> {
  const { operatorKey } = run.options;
  return (operatorKey ? await proveOperatorKey(run, operatorKey) : undefined) ?? verifySites(run);
}

/** Logs in to every created server with the operator's own key. Answers why that failed, if it did. */
async function proveOperatorKey({ spec, after }: Run, key: string): Promise<Failure | undefined> {
  for (const { label, ssh } of spec.servers) {
    const where = after.sshTarget(label);
    if (ssh || !where) continue;
    try {
      (await connect({ ...opsLogin(where, spec.sshPort), ...operatorLogin(key) })).end();
    } catch (error) {
      return { message: `The key given with --ssh-key does not log in to ${label}. ${messageOf(error)}` };
    }
  }
  return undefined;
}
