import { runs, servesHttps } from "../../spec/roles";
import type { ServerSpec } from "../../spec/types";
import { type BaselineInputs, baselineOf, hostnameOf } from "../cloud-init/baseline";
import { fingerprintOf } from "../cloud-init/fingerprint";
import type { ServerPlan } from "../plan";
import { type Phase, type Step, run, sidePhase } from "../steps";
import { type PhaseName, planPhase } from ".";
import { deadlinePhase } from "./control";
import { KEEP_HOSTNAME } from "./hardening";
import { readyPhase } from "./ready";
import { registryJailSteps } from "./registry-jail";
import { stockCaddySteps, withRestartPolicy } from "./units";

/** Nothing in these depends on a tenant's secrets or names. */
export const SPARE_PHASES: readonly PhaseName[] = ["ready", "system", "packages", "hardening", "healthcheck"];

const [HANDOVER_SECONDS, CATCH_UP_SECONDS] = [30, 120];

/** A spare is healthy when it is hardened and holds its images. */
export function spareHealthcheck({ role }: Pick<ServerSpec, "role">, images: readonly string[]): Phase {
  const steps = [
    run("onboarded", "marker", "require_marker"),
    ...(servesHttps(role) ? [run("docker", "probes", "probe_docker")] : []),
    ...images.map((image) => run(`image ${image}`, "spare", "hold_image", image)),
  ];
  return { name: "healthcheck", steps, secrets: [] };
}

/** What the phase `services` does alike for every tenant. */
function sharedServiceSteps(server: ServerSpec): Step[] {
  const jail = runs(server.role, "registry") ? registryJailSteps() : [];
  return [...stockCaddySteps(server), ...withRestartPolicy(server.role, []), ...jail];
}

/** @param images In the place of those of the spec's app, since a spare's spec has none of its own. */
export function planSparePhase(name: PhaseName, plan: ServerPlan, images: readonly string[]): Phase {
  if (name === "ready") return readyPhase(plan, images);
  if (name === "healthcheck") return spareHealthcheck(plan.server, images);
  const phase = planPhase(name, plan);
  return name === "hardening" ? { ...phase, steps: [...phase.steps, ...sharedServiceSteps(plan.server)] } : phase;
}

/**
 * Gives a spare's server the name, the marker and the keys that a tenant's first boot would have.
 * @param inCloud Its names in the cloud, as a spare and as the tenant's.
 */
export function handoverPhase(spare: string, tenant: BaselineInputs, inCloud: readonly string[]): Phase {
  const { spec, server } = tenant;
  const hostnames = [spare, spec.slug].map((slug) => hostnameOf(slug, server));
  return sidePhase("handover", HANDOVER_SECONDS, [
    KEEP_HOSTNAME,
    run("host name", "spare", "rename_server", ...hostnames, ...inCloud),
    run("marker", "marker", "write_marker", fingerprintOf(tenant)),
    ...deadlinePhase(CATCH_UP_SECONDS).steps,
    run("authorized keys", "users", "ensure_keys", "remove", ...baselineOf(tenant).keys),
  ]);
}

/** It runs while the engine starts, and holds the server's lock, so the phase `system` waits for it. */
export function catchUpPhase(images: readonly string[]): Phase {
  const movable = images.filter((image) => !image.includes("@"));
  return { name: "catch-up", steps: [run("catch up", "spare", "catch_up", ...movable)], secrets: [] };
}
