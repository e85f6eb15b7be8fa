import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { enrollment, requireWindow } from "../../enrollment/client";
import type { NodeIdentity } from "../../enrollment/tenants";
import { firstAnswering } from "../../ssh/client";
import { type Handler, isManagedRun } from "./handler";

export interface ContactInputs {
  /** A node's record gives it otherwise. */
  host?: string;
  /** Where to ask for the host key. They do not matter once it is pinned. */
  ports: number[];
  hostKey?: string;
  /** Only for a node, or under `enrollment: required`. */
  enrolled?: { label: string; node?: string; needsWindow: boolean };
}

export interface ContactDerived {
  host: string;
  address: string;
  pinnedKey: string;
  nodePort?: number;
}

type Stored = ContactInputs & ContactDerived;

async function addressOf(host: string): Promise<string> {
  if (isIP(host)) return host;
  const found = await lookup(host, { family: 4 }).catch(() => undefined);
  if (!found) throw new Error(`${host} has no IPv4 address. Check ssh.host, or give the address itself.`);
  return found.address;
}

/** What a stack has pinned of a node, if that is the node that it has. */
export function pinnedIdentity(stored: Stored | undefined, node: string): NodeIdentity | undefined {
  if (stored?.enrolled?.node !== node) return undefined;
  return { host: stored.host, nodePort: stored.nodePort ?? 22, hostKey: stored.pinnedKey };
}

async function wanted({ host, hostKey, enrolled }: ContactInputs, stored?: Stored): Promise<Partial<NodeIdentity>> {
  if (!enrolled?.node) return { host, hostKey };
  const { label, node } = enrolled;
  return (await enrollment()).identityOfNode(process.env, { label, node, host }, pinnedIdentity(stored, node));
}

function isAnother(stored: Stored, { host, hostKey }: Partial<NodeIdentity>): boolean {
  return stored.host !== host || (hostKey !== undefined && hostKey !== stored.pinnedKey);
}

/** Pins the host key of a server that already exists, so that not even its owner's password goes out before then. */
export const contact: Handler<ContactInputs, ContactDerived> = {
  isStale: async (stored, inputs) =>
    stored.enrolled?.node !== inputs.enrolled?.node || isAnother(stored, await wanted(inputs, stored)),

  async derive(inputs, stored) {
    const identity = await wanted(inputs, stored);
    const kept = stored && !isAnother(stored, identity) ? stored.pinnedKey : undefined;
    // The charter passes a spec that it has accepted before, though the run that adopted by it may have failed.
    if (!kept && inputs.enrolled?.needsWindow && !isManagedRun()) {
      await requireWindow(process.env, [{ what: `adopting the server ${inputs.enrolled.label}`, mints: false }]);
    }
    const host = `${identity.host}`;
    return {
      host,
      address: await addressOf(host),
      pinnedKey: identity.hostKey ?? kept ?? (await firstAnswering(host, inputs.ports)).hostKey,
      nodePort: identity.nodePort,
    };
  },
};
