import { createdServers } from "../../clouds";
import { messageOf } from "../../core/errors";
import { withoutDefaults } from "../../spec/defaults";
import { movedNames } from "../../spec/hostnames";
import { BusyError } from "../../state/tenant-lock";
import { formerServices } from "../preview/former-services";
import { withdrawnSecrets } from "../preview/withdrawn-secret-warnings";
import { restoreRecords } from "../shared/park-dns-records";
import { withoutPhases } from "../shared/session";
import { forgetRetiredKeys } from "../stack/edits";
import { reconcile } from "./reconcile";
import { type EngineFailure, runUp } from "./run-engine";
import { type Run, secretsOfRun } from "./start-and-end";

/** Has the engine make the clouds and the servers match the spec. Answers why that failed, if it did. */
export async function apply(run: Run): Promise<EngineFailure | undefined> {
  const { session, stack, spec, before, log } = run;
  for (const { name, from, to } of before.healthySpec ? movedNames(before.healthySpec, spec) : []) {
    session.warn(`${name} moves from the server ${from} to ${to}, which does not have its data.`);
  }
  [...formerServices(before.healthySpec, spec), ...withdrawnSecrets(spec, before)].forEach(session.warn);
  const failure = await reconcileAndRun(run).catch(async (error: unknown) => {
    // The engine changed nothing for us, and what it is doing for someone else is not ours to roll back.
    const event = error instanceof BusyError ? "refused" : "abandoned";
    await log.append({ kind: "run", event, error: messageOf(error) });
    throw error;
  });
  run.after = await stack.read();
  log.addSecrets(secretsOfRun(run));
  await (failure ? restoreRecords(session, run.after) : closeOldWaysIn(run));
  return failure;
}

async function reconcileAndRun(run: Run): Promise<EngineFailure | undefined> {
  const { session, stack, spec, before, zone, spare, options } = run;
  await reconcile(run);
  await stack.configure(withoutDefaults(run, before.spec?.servers ?? []), {
    allowReplace: options.allowReplace,
    zone,
    spare,
  });
  return runUp(session, { stack, spec, tenantName: before.name });
}

/** An old SSH key or port is kept until the new one is proved. Closing a port in the cloud's firewall takes one more pass. */
async function closeOldWaysIn(run: Run): Promise<void> {
  const { session, stack, spec, after } = run;
  if (after.retiredKeys.length > 0) {
    const forgetting = stack.edit((editor) => forgetRetiredKeys(editor, after));
    await forgetting.catch((cause: unknown) => session.warn(messageOf(cause)));
  }
  if (!createdServers(spec).some(({ label }) => (after.sshPorts(label)?.length ?? 0) > 1)) return;
  session.note("Closing the old SSH port in the cloud's firewall.");
  const error = await runUp(withoutPhases(session), { stack, spec, tenantName: after.name });
  if (error) {
    session.warn(`The old SSH port is still open in the cloud's firewall; the next \`up\` closes it. ${error.message}`);
  }
  run.after = await stack.read();
}
