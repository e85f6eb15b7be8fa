import { SERVICE_PORTS, runs, servesHttps } from "../../spec/roles";
import { NOTICE, siteNamesOf } from "../caddyfile";
import type { ServerPlan } from "../plan";
import type { StepResult } from "../report";
import { type Phase, type Step, run, sidePhase } from "../steps";
import { appService } from "./app";

const DEFER = run("defer the release", "suspension", "defer_release");
/** The notice comes first, so that no visitor meets an app that is stopping. */
const SUSPEND = [
  run("show the notice", "suspension", "show_notice", ...NOTICE),
  run("stop the app", "suspension", "stop_app"),
];
const RESTORE_POLICIES = run("restart policies", "suspension", "restore_policies");
/** As long as a release gives the web service. */
export const START_SECONDS = 120;

/** What the phase `services` does in the place of a release. */
export const INSTEAD_OF_RELEASE: readonly Step[] = [...SUSPEND, DEFER];

/** Whether this is the report of a phase `services` that left the app to the resume. */
export function hasDeferred(steps: readonly StepResult[]): boolean {
  return steps.some(({ step }) => step === DEFER.id);
}

/** The probes of a suspended server, in the place of the app's and the registry's. */
export function suspendedProbes({ spec, server }: ServerPlan): Step[] {
  return [
    ...(servesHttps(server.role) ? [run("notice", "suspension", "probe_notice", ...siteNamesOf(spec, server))] : []),
    ...(runs(server.role, "app") ? [run("app_stopped", "suspension", "probe_app_stopped")] : []),
  ];
}

/** It needs no spec, since after a failed edit a server may be in line with none. */
export function suspendPhase(): Phase {
  return { name: "suspend", steps: SUSPEND, secrets: [] };
}

/** Reports the fact `deferred` if a run has left a release to the resume. */
export function findDeferredPhase(): Phase {
  return { name: "resume", steps: [run("deferred release", "suspension", "report_deferred")], secrets: [] };
}

/** The policies come back first, since the release may change them. */
export function deferredReleasePhase(plan: ServerPlan): Phase {
  const { steps, secrets } = appService(plan);
  return { name: "release", steps: [RESTORE_POLICIES, ...steps], secrets };
}

export function startAppPhase({ awaitsAnswer, isReleased }: { awaitsAnswer: boolean; isReleased: boolean }): Phase {
  return sidePhase("resume", START_SECONDS, [
    ...(isReleased ? [] : [RESTORE_POLICIES]),
    run("start the app", "suspension", "start_app"),
    ...(awaitsAnswer ? [run("await the app", "suspension", "await_app", `${SERVICE_PORTS.app}`)] : []),
  ]);
}

/** @param sites At most one. Without it, the notice leaves every site. */
export function liftNoticePhase(...sites: string[]): Phase {
  return sidePhase("resume", 60, [run("lift the notice", "suspension", "lift_notice", ...sites)]);
}

/** No release has watched the containers of a resumed app. */
export const APP_RUNNING = run("app_running", "suspension", "probe_app_running");
