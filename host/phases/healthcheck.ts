import { hostOf } from "../../spec/hostnames";
import { SERVICE_PORTS, runs, servesHttps } from "../../spec/roles";
import { isCtfd } from "../app/definition";
import { domainsOn } from "../domain-records";
import { COMPOSE_PROJECTS } from "../paths";
import type { ServerPlan } from "../plan";
import { type Argument, type Phase, run, type Step } from "../steps";
import { appSecrets } from "./app";
import { suspendedProbes } from "./suspension";

export function healthcheckPhase(plan: ServerPlan): Phase {
  const { spec, server, secrets } = plan;
  const phase: Phase = { name: "healthcheck", steps: [], secrets: [] };
  if (servesHttps(server.role)) phase.steps.push(probe("docker"));
  if (plan.isSuspended) phase.steps.push(...suspendedProbes(plan));
  if (runs(server.role, "app") && !plan.isSuspended) {
    const host = hostOf(spec, server, "app");
    const setupPage = isCtfd(spec.app) ? ["/setup"] : [];
    const [page, domains] = [[host, spec.app.healthPath, ...setupPage], domainsOn(spec, server).join(" ")];
    phase.steps.push(
      domains
        ? run(
            "app_https",
            "domains",
            "probe_app_with_domains",
            COMPOSE_PROJECTS.app,
            `${SERVICE_PORTS.app}`,
            domains,
            ...page,
          )
        : probe("app_https", COMPOSE_PROJECTS.app, ...page),
    );
    phase.steps.push(probe("app_tls", host));
    phase.secrets.push(...appSecrets(plan));
  }
  if (runs(server.role, "registry") && !plan.isSuspended) {
    const login = [spec.registryUser, secrets.registryPassword];
    phase.steps.push(probe("registry_v2", COMPOSE_PROJECTS.registry, hostOf(spec, server, "registry"), ...login));
    phase.secrets.push(secrets.registryPassword);
  }
  if (runs(server.role, "vpn")) phase.steps.push(probe("wireguard"));
  return phase;
}

/** Whether a probe that passed in the last run still says anything, now that the tenant is suspended or is not. */
export function probeApplies(name: string, isSuspended: boolean): boolean {
  return !(isSuspended ? ["app_https", "app_tls", "registry_v2"] : ["notice", "app_stopped"]).includes(name);
}

function probe(name: string, ...args: Argument[]): Step {
  return run(name, "probes", `probe_${name}`, ...args);
}
