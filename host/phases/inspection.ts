import { servesHttps } from "../../spec/roles";
import { siteNamesOf, wildcardOf } from "../caddyfile";
import { fingerprintOf } from "../cloud-init/fingerprint";
import { domainsOn } from "../domain-records";
import { databaseRules, firewallRules } from "../firewall";
import { PATHS } from "../paths";
import type { ServerPlan } from "../plan";
import { type Phase, run, sidePhase } from "../steps";
import { INSPECT_DOMAINS } from "./domains";

/** What `hiveforge check` looks at besides drift and the probes. It changes nothing, in either mode. */
export function inspectionPhase(plan: ServerPlan): Phase {
  const { spec, server } = plan;
  const wildcard = wildcardOf(spec, server);
  const names = [...siteNamesOf(spec, server), ...(wildcard ? [wildcard] : [])];
  const rules = [`${spec.sshPort}/tcp`, ...firewallRules(server), ...databaseRules(server, plan.siblings)];
  const steps = [
    ...(servesHttps(server.role) ? [run("certificates", "inspect", "inspect_certificates", ...names)] : []),
    ...(domainsOn(spec, server).length > 0 ? [INSPECT_DOMAINS] : []),
    run("disk space", "inspect", "inspect_disks"),
    run("reboot due", "inspect", "inspect_reboot"),
    run("fingerprint", "inspect", "inspect_marker", PATHS.marker, fingerprintOf(plan)),
    run("open ports", "inspect", "inspect_ports", ...rules),
  ];
  return sidePhase("inspection", 120, steps);
}
