import { generateKeyPairSync } from "node:crypto";
import { renderUnicodeCompact } from "uqr";
import { VPN_RANGE } from "../../spec/ports";
import { SERVICE_PORTS } from "../../spec/roles";

export interface Tunnel {
  /** Absent for a client that has its own. */
  privateKey?: string;
  address: string;
  host: string;
  serverKey: string;
}

/** As `wg genkey` and `wg pubkey` print them. */
export function newVpnKeys(): { privateKey: string; publicKey: string } {
  const { privateKey, publicKey } = generateKeyPairSync("x25519");
  return {
    privateKey: privateKey.export({ format: "der", type: "pkcs8" }).subarray(-32).toString("base64"),
    publicKey: publicKey.export({ format: "der", type: "spki" }).subarray(-32).toString("base64"),
  };
}

/** For wg-quick and the WireGuard apps. Only the VPN's own range goes through the tunnel. */
export function clientConfig({ privateKey, address, host, serverKey }: Tunnel): string {
  return [
    "[Interface]",
    privateKey ? `PrivateKey = ${privateKey}` : "# PrivateKey = this device's own",
    `Address = ${address}/32`,
    "",
    "[Peer]",
    `PublicKey = ${serverKey}`,
    `Endpoint = ${host}:${SERVICE_PORTS.vpn}`,
    `AllowedIPs = ${VPN_RANGE}`,
    "PersistentKeepalive = 25",
    "",
  ].join("\n");
}

/** Lines of block characters, to be shown light on dark. */
export function qrCodeOf(text: string): string {
  return renderUnicodeCompact(text, { border: 4 });
}
