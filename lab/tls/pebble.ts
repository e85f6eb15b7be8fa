import { randomBytes } from "node:crypto";
import { openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { capture, start } from "../../core/process";
import { waitFor } from "../../core/retry";
import { ACME_HOST, CA_RESOLVER, FALLBACK_ACME_HOST } from "../network/addresses";
import type { LabPaths } from "../paths";

export const PEBBLE_HOST = "127.0.0.1";
export const NEW_ORDER_PATH = "/order-plz";

export interface Ca {
  /** As a fault names it. */
  service: "acme" | "fallback-acme";
  host: string;
  port: number;
  managementPort: number;
  /** How CAA records name it. */
  identity: string;
  /** Without this external account binding, the CA makes no account. */
  binding?: { keyId: string; hmacKey: string };
}

/** Stands in for Let's Encrypt. */
export const FIRST_CA: Ca = {
  service: "acme",
  host: ACME_HOST,
  port: 14000,
  managementPort: 15000,
  identity: "letsencrypt.org",
};

/** Stands in for ZeroSSL. One real key in 64 starts with a hyphen, which a client must not take for an option. */
export const SECOND_CA = {
  service: "fallback-acme",
  host: FALLBACK_ACME_HOST,
  port: 14001,
  managementPort: 15001,
  identity: "sectigo.com",
  binding: { keyId: "-lab_key", hmacKey: `-${randomBytes(48).toString("base64url").slice(1)}` },
} satisfies Ca;

export const directoryOf = ({ host }: Ca): string => `https://${host}/dir`;

/** Starts one of the lab's ACME servers and returns the root of what it issues, which is new at each start. */
export async function startPebble(ca: Ca, tools: string, paths: LabPaths): Promise<string> {
  const config = join(paths.run, `pebble-${ca.service}.json`);
  const pebble = {
    listenAddress: `${PEBBLE_HOST}:${ca.port}`,
    managementListenAddress: `${PEBBLE_HOST}:${ca.managementPort}`,
    certificate: paths.listener.certificate,
    privateKey: paths.listener.key,
    httpPort: 80,
    tlsPort: 443,
    externalAccountBindingRequired: ca.binding !== undefined,
    externalAccountMACKeys: ca.binding && { [ca.binding.keyId]: ca.binding.hmacKey },
  };
  writeFileSync(config, JSON.stringify({ pebble }));

  const log = openSync(join(paths.logs, "pebble.log"), "a");
  start([join(tools, "usr/bin/pebble"), "-config", config, "-dnsserver", `${CA_RESOLVER}:53`], {
    stdio: ["ignore", log, log],
    // Left to itself, Pebble delays, refuses and reuses at random.
    env: { PEBBLE_VA_NOSLEEP: "1", PEBBLE_WFE_NONCEREJECT: "0", PEBBLE_AUTHZREUSE: "0" },
  });

  const address = `${ca.host}:${ca.managementPort}`;
  const curl = ["curl", "-fsS", "--noproxy", "*", "--cacert", paths.authority.certificate];
  return waitFor("Pebble to start", 120, async () => {
    const { code, stdout } = await capture([
      ...curl,
      "--resolve",
      `${address}:${PEBBLE_HOST}`,
      `https://${address}/roots/0`,
    ]);
    return code === 0 && stdout;
  });
}
