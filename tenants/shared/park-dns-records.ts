/** Keeps a tenant's names off the addresses that the library gives up. See clouds/dns/parking.ts. */
import { isParked, parkedFor } from "../../clouds/dns/parking";
import { messageOf } from "../../core/errors";
import type { TenantState, Tracked } from "../stack/state";
import { type Inventory, takeInventory, without } from "./cloud-inventory";
import type { Session } from "./session";

/** The address that the stack last gave a record. */
function storedContent(state: TenantState, { urn }: Tracked): string {
  return `${state.resources.find((resource) => resource.urn === urn)?.inputs?.content}`;
}

/**
 * Parks the records that would be left pointing at the servers among `going`.
 * @throws If one cannot be parked. Its server must then stay.
 */
export async function parkRecords(state: TenantState, inventory: Inventory, going: readonly Tracked[]): Promise<void> {
  const held = state.addressesOf(without(state.tracked, going));
  const released = state.addressesOf(going).filter((address) => !held.includes(address));
  const kept = (label: string, reason: string): Error =>
    new Error(`The record ${label} could not be taken off its server's address, so nothing is deleted. ${reason}`);

  const silence = inventory.silent.find(({ service }) => service === "cloudflare");
  const unseen = without(state.tracked, going).find(
    (item) => item.kind === "record" && released.includes(storedContent(state, item)),
  );
  if (silence && unseen) throw kept(unseen.label, silence.reason);

  for (const { label, record } of without(inventory.owned, going)) {
    if (!record || !released.includes(record.content)) continue;
    await record.point(parkedFor(record.content)).catch((error: unknown) => {
      throw kept(label, messageOf(error));
    });
  }
}

/**
 * After a run that failed or was interrupted, gives each record the address that the stack has for it. One may be parked
 * though its server was not deleted after all. Or it may have moved to a new server with the reply lost, and the engine,
 * which knows nothing of that, would leave it there when it deletes that server.
 */
export async function restoreRecords({ env, warn }: Session, state: TenantState): Promise<void> {
  if (!state.tracked.some(({ kind }) => kind === "record")) return;
  const inventory = await takeInventory(state, env);
  const listed = state.tracked.filter((item) => without([item], inventory.owned).length === 0);
  const held = state.addressesOf(listed);
  for (const { id, label, record } of inventory.owned) {
    const tracked = listed.find((item) => item.kind === "record" && item.id === id);
    const address = tracked && storedContent(state, tracked);
    if (!record || !address || !held.includes(address) || record.content === address) continue;
    if (!isParked(record.content) && !held.includes(record.content)) continue;
    await record
      .point(address)
      .catch((error: unknown) =>
        warn(`The record ${label} could not be pointed back at ${address}. Run \`up --repair\`. ${messageOf(error)}`),
      );
  }
}
