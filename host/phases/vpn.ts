import { VPN_RANGE } from "../../spec/ports";
import { SERVICE_PORTS } from "../../spec/roles";
import type { TenantSpec } from "../../spec/types";
import { MANAGED, PATHS } from "../paths";
import type { ServerPlan } from "../plan";
import { run, service, sidePhase, type Step } from "../steps";

export const VPN_UNIT = "wg-quick@wg0";

export const VPN_KEY_SURVEY = sidePhase("survey", 30, [
  run("vpn key", "wireguard", "report_vpn_key", PATHS.wireguardKey),
]);

export function vpnSteps({ spec, retiredVpnKeys = [] }: ServerPlan): Step[] {
  const config = { path: PATHS.wireguard, mode: "0600", content: wireguardConfig(spec) };
  return [
    run("vpn key", "wireguard", "ensure_vpn_key", PATHS.wireguardKey, config.path, ...retiredVpnKeys),
    run(`file ${config.path}`, "wireguard", "ensure_vpn_config", config, PATHS.wireguardKey, VPN_UNIT),
    // A reload changes the peers without dropping the others' tunnels.
    service(VPN_UNIT, "reload", ["wg", "show", "wg0"]),
  ];
}

/** Without the private key, which the server puts in. */
function wireguardConfig(spec: TenantSpec): string {
  const peers = spec.vpn.peers.map(
    ({ name, publicKey, address }) =>
      `\n[Peer]\n# ${name.replace(/\s+/g, " ")}\nPublicKey = ${publicKey}\nAllowedIPs = ${address}/32\n`,
  );
  const address = VPN_RANGE.replace(".0/", ".1/");
  return `${MANAGED}\n[Interface]\nAddress = ${address}\nListenPort = ${SERVICE_PORTS.vpn}\nSaveConfig = false\n${peers.join("")}`;
}
