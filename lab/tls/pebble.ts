import { openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { capture, start } from "../../core/process";
import { waitFor } from "../../core/retry";
import { ACME_HOST, AUTHORITATIVE } from "../network/addresses";
import type { LabPaths } from "../paths";

export const PEBBLE = { host: "127.0.0.1", port: 14000 };
export const ACME_DIRECTORY = `https://${ACME_HOST}/dir`;
export const NEW_ORDER_PATH = "/order-plz";
const MANAGEMENT_PORT = 15000;

/** Starts the lab's ACME server and returns the root of what it issues, which is new at each start. */
export async function startPebble(tools: string, paths: LabPaths): Promise<string> {
  const config = join(paths.run, "pebble.json");
  const pebble = {
    listenAddress: `${PEBBLE.host}:${PEBBLE.port}`,
    managementListenAddress: `${PEBBLE.host}:${MANAGEMENT_PORT}`,
    certificate: paths.listener.certificate,
    privateKey: paths.listener.key,
    httpPort: 80,
    tlsPort: 443,
  };
  writeFileSync(config, JSON.stringify({ pebble }));

  const log = openSync(join(paths.logs, "pebble.log"), "a");
  start([join(tools, "usr/bin/pebble"), "-config", config, "-dnsserver", `${AUTHORITATIVE}:53`], {
    stdio: ["ignore", log, log],
    // Left to itself, Pebble delays, refuses and reuses at random.
    env: { PEBBLE_VA_NOSLEEP: "1", PEBBLE_WFE_NONCEREJECT: "0", PEBBLE_AUTHZREUSE: "0" },
  });

  const address = `${ACME_HOST}:${MANAGEMENT_PORT}`;
  const curl = ["curl", "-fsS", "--noproxy", "*", "--cacert", paths.authority.certificate];
  return waitFor("Pebble to start", 120, async () => {
    const { code, stdout } = await capture([
      ...curl,
      "--resolve",
      `${address}:${PEBBLE.host}`,
      `https://${address}/roots/0`,
    ]);
    return code === 0 && stdout;
  });
}
