import { openTenantLog } from "../../audit/locate";
import { serverIn } from "../../state/history";
import { historyOf } from "../../state/record";
import type { Handler } from "./handler";

export interface SshPortsInputs {
  slug: string;
  server: string;
  port: number;
  /** Whether a cloud firewall is held open for the old ports, which makes dropping them worth an update. */
  firewalled: boolean;
}

/** The firewall comes before the phase that moves sshd, so it learns of a confirmed move from the tenant's record, a run later. */
async function stillPossible({ slug, server }: SshPortsInputs, ports: number[]): Promise<number[]> {
  if (ports.length < 2) return ports;
  try {
    const log = openTenantLog(slug, process.env, { createKey: false });
    const confirmed = serverIn(await historyOf(log, process.env), server)?.sshPort;
    return confirmed !== undefined && ports.includes(confirmed) ? [confirmed] : ports;
  } catch {
    // A reviewer's preview has no log. Without proof, every port stays.
    return ports;
  }
}

async function portsOf(inputs: SshPortsInputs, stored: number[] = []): Promise<number[]> {
  return [...new Set([inputs.port, ...(await stillPossible(inputs, stored))])];
}

/** Remembers every port on which a server's sshd may be listening, the wanted one first. */
export const sshPorts: Handler<SshPortsInputs, { ports: number[] }> = {
  isStale: async (stored, inputs) =>
    stored.port !== inputs.port ||
    (inputs.firewalled && (await portsOf(inputs, stored.ports)).length < stored.ports.length),
  derive: async (inputs, stored) => ({ ports: await portsOf(inputs, stored?.ports) }),
};
