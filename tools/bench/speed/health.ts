import { hostOf } from "../../../spec/hostnames";
import type { TenantSpec } from "../../../spec/types";
import type { LabContext } from "./context";
import { timed } from "./timed";

/** Asks as a customer would: from another machine, by name, through both firewalls, checking the certificate. */
export async function requireHealthy({ lab, signal }: LabContext, spec: TenantSpec, who: string): Promise<void> {
  const login = ["--user", `${spec.registryUser}:${spec.registryPassword}`];
  const probes = spec.servers.flatMap((server) => {
    const [app, registry] = [`https://${hostOf(spec, server, "app")}`, `https://${hostOf(spec, server, "registry")}`];
    return [
      { wanted: "200", request: [`${app}/`] },
      { wanted: "302", request: [`${app}/setup`] },
      { wanted: "401", request: [`${registry}/v2/`] },
      { wanted: "200", request: [`${registry}/v2/`, ...login] },
    ];
  });
  for (const { wanted, request } of probes) {
    const curl = ["curl", "-qsS", "-m", "20", "-o", "/dev/null", "-w", "%{http_code}", ...request];
    const what = `The check of ${who} at ${request[0]}`;
    const { stdout } = await timed(what, lab.command(curl, { from: "peer" }), { env: lab.env, signal });
    if (stdout !== wanted) throw new Error(`${what} got ${stdout}, not ${wanted}.`);
  }
}
