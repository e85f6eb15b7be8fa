import { ID_TYPE, dynamicType } from "../../components/resource-names";
import { InputError } from "../../core/errors";
import { eraseStack, writeEdited } from "../../engine/storage/direct-edit";
import { destroyUnderLock } from "../destroy";
import { type Session, withTenantLock } from "../shared/session";
import { TenantState } from "../stack/state";
import type { CommonOptions, Leftover } from "../types";
import { optionsFor } from "./build";
import { cloudViewOf, withSecrets } from "./inspect";
import { type FoundSpare, readSpare } from "./list";
import { withSpareLock } from "./lock";

/** Whether the run that marked it as taken went on to put its servers into the tenant's stack. */
async function isTenants({ stacks, backend }: Session, { stack, stored }: FoundSpare): Promise<boolean> {
  if (!stored?.takenBy) return false;
  if ((await stacks.state(stored.takenBy, { withSecrets: false }))?.tenantId === stack.tenantId) return true;
  const removed = (await backend.removedStacks()).flatMap((contents) => new TenantState(contents).ofType(ID_TYPE));
  return removed.some(({ outputs }) => outputs?.hex === stack.tenantId);
}

/** To a backend that was restored from a backup, a tenant's server looks like a spare that has died. */
async function refuseRenamed(session: Session, name: string): Promise<void> {
  const { renamed } = await cloudViewOf(session, await withSecrets(session, name));
  if (!renamed) return;
  throw InputError.at(
    name,
    `Its ${renamed.cloud} instance ${renamed.id} is now named ${renamed.label}, so it may be a tenant's, and is left alone. ` +
      `If it is, forget the spare with \`pulumi stack rm --force ${name}\`. If not, delete the instance in the cloud's console.`,
  );
}

/**
 * Deletes a spare's servers and its stack.
 * @returns What could not be deleted, or undefined if the spare had gone or has become a tenant's.
 * @throws BusyError if a run is building, taking or deleting it.
 */
export function discardSpare(
  outer: Session,
  options: CommonOptions & { force?: boolean },
  name: string,
): Promise<Leftover[] | undefined> {
  return withSpareLock(outer, name, "delete", () =>
    withTenantLock(name, "spares drain", optionsFor(name, outer, options), async (session) => {
      const [{ objects }, found] = [session.backend, await readSpare(session, name, true)];
      if (!objects || !found) return undefined;
      if (await isTenants(session, found)) return void (await eraseStack(objects, name));
      if (found.stored) await refuseRenamed(session, name);
      // If this run dies, nobody must take what is left.
      const healthy = found.stack.ofType(dynamicType("Healthy")).map(({ urn }) => urn);
      if (healthy.length > 0) {
        await writeEdited({ objects, env: session.env }, { from: name }, (editor) => editor.forget(healthy));
      }
      return (await destroyUnderLock(session, name, options)).leftovers;
    }),
  );
}
