import { servesHttps } from "../../spec/roles";
import type { ServerSpec } from "../../spec/types";
import type { ServerPlan } from "../plan";
import type { Phase } from "../steps";
import { hardeningPhase } from "./hardening";
import { healthcheckPhase } from "./healthcheck";
import { readyPhase } from "./ready";
import { servicesPhase } from "./services";
import { packagesPhase, systemPhase } from "./system";
import { tlsPhase } from "./tls";

export type { ServerPlan, TenantSecrets } from "../plan";
export type { Phase, Step } from "../steps";
export { inspectionPhase } from "./inspection";

export const PHASES = ["ready", "system", "packages", "hardening", "services", "tls", "healthcheck"] as const;
export type PhaseName = (typeof PHASES)[number];

const PLANNERS: Record<PhaseName, (plan: ServerPlan) => Phase> = {
  ready: readyPhase,
  system: systemPhase,
  packages: packagesPhase,
  hardening: hardeningPhase,
  services: servicesPhase,
  tls: tlsPhase,
  healthcheck: healthcheckPhase,
};

export function phasesOf(server: Pick<ServerSpec, "role">): PhaseName[] {
  return PHASES.filter((name) => name !== "tls" || servesHttps(server.role));
}

export function planPhase(name: PhaseName, plan: ServerPlan): Phase {
  return PLANNERS[name](plan);
}
