/* The public halves of the servers' VPN keys. The private halves are made on the servers, and no stack has them. */
import { COMMAND_TYPE, phaseName } from "../../components/resource-names";
import { VPN_KEY_SURVEY } from "../../host/phases/vpn";
import { parseReport } from "../../host/report";
import { runs } from "../../spec/roles";
import type { ServerSpec } from "../../spec/types";
import { factsOf } from "../../ssh/run-phase";
import { loginTo } from "../logins";
import type { Operation } from "../shared/audited-operation";
import type { TenantState } from "../stack/state";
import type { TenantResult } from "../types";

/** From the last services phase that passed, even if one has failed since. */
export function storedVpnKey(state: TenantState, { label }: ServerSpec): string | undefined {
  const stdout = state.find(COMMAND_TYPE, phaseName(`${state.name}`, label, "services"))?.outputs?.stdout;
  return factsOf(parseReport(`${stdout}`)).vpnPublicKey;
}

export function vpnKeyAfter({ servers }: TenantResult, { label }: ServerSpec): string | undefined {
  const phases = servers.find((server) => server.label === label)?.phases ?? [];
  return factsOf(phases.flatMap(({ steps }) => steps)).vpnPublicKey;
}

/**
 * Every key that the servers may have. They are asked too, since a run that broke off may have left another key than the
 * stack knows, and a server keeps the key of a role that it once had.
 */
export async function presentVpnKeys(operation: Operation): Promise<string[]> {
  const { spec, state, session } = operation;
  const keys: (string | undefined)[] = [];
  for (const server of spec.servers) {
    const stored = storedVpnKey(state, server);
    try {
      const steps = await operation.run(server, await loginTo(state, server), VPN_KEY_SURVEY);
      keys.push(stored, factsOf(steps).vpnPublicKey);
    } catch (error) {
      session.signal?.throwIfAborted();
      // A server that is down must not keep the others from getting new secrets.
      if (!stored && runs(server.role, "vpn")) throw error;
      keys.push(stored);
    }
  }
  return [...new Set(keys.filter((key) => key !== undefined))];
}
