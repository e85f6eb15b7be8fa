import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { retry } from "../../core/retry";
import { enrollment, type NodeIdentity } from "../../enrollment/client";
import { type Jump, firstAnswering } from "../../ssh/client";
import type { Handler } from "./handler";

export interface ExistingServerInputs {
  /** A node's record gives it otherwise. */
  host?: string;
  /** For a server that the same program makes, whose cloud reports its address before sshd listens. */
  mayBeStarting?: boolean;
  /** Where to ask for the host key. They do not matter once it is pinned. */
  ports: number[];
  hostKey?: string;
  /** For a server behind a jump host, which only the program logs in to: the host key that it shows, or why it shows none. */
  seen?: { hostKey?: string; error?: string };
  publicAddress?: string;
  /** Only for a node, or under `enrollment: required`. */
  enrolled?: { label: string; node?: string; needsWindow: boolean };
}

export interface ExistingServerDerived {
  host: string;
  address: string;
  pinnedKey: string;
  nodePort?: number;
}

type Stored = ExistingServerInputs & ExistingServerDerived;

const START_WAIT_MS = 5 * 60_000;

export async function readHostKey(
  { ports, mayBeStarting }: Pick<ExistingServerInputs, "ports" | "mayBeStarting">,
  host: string,
  jump?: Jump,
): Promise<string> {
  const timeoutMs = mayBeStarting ? START_WAIT_MS : 0;
  return (await retry(() => firstAnswering(host, ports, jump), { delayMs: 2000, timeoutMs })).hostKey;
}

export async function addressOf(host: string): Promise<string> {
  if (isIP(host)) return host;
  const found = await lookup(host, { family: 4 }).catch(() => undefined);
  if (!found) throw new Error(`${host} has no IPv4 address. Check ssh.host, or set ssh.publicAddress.`);
  return found.address;
}

/** What a stack has pinned of a node, if that is the node that it has. */
export function pinnedIdentity(stored: Stored | undefined, node: string): NodeIdentity | undefined {
  if (stored?.enrolled?.node !== node) return undefined;
  return { host: stored.host, nodePort: stored.nodePort ?? 22, hostKey: stored.pinnedKey };
}

async function wanted(
  { host, hostKey, enrolled }: ExistingServerInputs,
  stored?: Stored,
): Promise<Partial<NodeIdentity>> {
  if (!enrolled?.node) return { host, hostKey };
  const { label, node } = enrolled;
  return (await enrollment()).identityOfNode(process.env, { label, node, host }, pinnedIdentity(stored, node));
}

function isAnother(stored: Stored, { host, hostKey }: Partial<NodeIdentity>): boolean {
  return stored.host !== host || (hostKey !== undefined && hostKey !== stored.pinnedKey);
}

/** Whether the stack has pinned this very server. */
export async function isPinned(inputs: ExistingServerInputs, stored: Stored | undefined): Promise<boolean> {
  return stored !== undefined && !isAnother(stored, await wanted(inputs, stored));
}

/** Stored as a `Contact`. Pins the host key of a server that already exists, before any password is sent to it. */
export const existingServer: Handler<ExistingServerInputs, ExistingServerDerived> = {
  isStale: async (stored, inputs) =>
    stored.enrolled?.node !== inputs.enrolled?.node ||
    stored.publicAddress !== inputs.publicAddress ||
    !(await isPinned(inputs, stored)),

  async derive(inputs, stored) {
    const identity = await wanted(inputs, stored);
    const kept = stored && !isAnother(stored, identity) ? stored.pinnedKey : undefined;
    const host = `${identity.host}`;
    const { seen } = inputs;
    const mustAsk = !kept && (inputs.mayBeStarting || !identity.hostKey);
    if (mustAsk && seen?.error) throw new Error(seen.error);
    const shown = mustAsk ? (seen?.hostKey ?? (await readHostKey(inputs, host))) : kept;
    return {
      host,
      address: inputs.publicAddress ?? (await addressOf(host)),
      pinnedKey: identity.hostKey ?? `${shown}`,
      nodePort: identity.nodePort,
    };
  },
};
