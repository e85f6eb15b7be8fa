import { spawnSync } from "node:child_process";
import { expect, type TestContext } from "vitest";
import { ownPayload } from "../../host/cloud-init/payload";
import { inspectionPhase, phasesOf, planPhase } from "../../host/phases";
import { bakePhase, recipeOf, sealPhase } from "../../host/phases/bake";
import { awaitMovePhase, confirmPhase, deadlinePhase } from "../../host/phases/control";
import * as suspension from "../../host/phases/suspension";
import { filesOf, LAUNCHER, renderScript } from "../../host/render";
import { ROLES } from "../../spec/roles";
import { CA, write } from "../spec/helpers";
import { CLOUDFLARE_TOKEN, EXISTING, planOf } from "./plans";

const plans = [
  ...ROLES.flatMap((role) => [planOf({ servers: [{ role }] }), planOf({ servers: [{ role, ssh: EXISTING }] })]),
  planOf({ tls: { wildcard: true, fallback: { acmeDirectory: "zerossl", keyId: "id", hmacKey: "k".repeat(43) } } }),
  planOf({}, undefined, { isSuspended: true }),
  planOf({
    tls: { trustedCa: CA, cloudflareToken: CLOUDFLARE_TOKEN },
    app: { image: "registry.acme-training.ctfhive.us/app:1", port: 80, healthPath: "/it's?a=$b" },
    servers: [{ openPorts: ["1337", "30000-30100/udp"], cloudInit: { firewall: "db" } }],
  }),
];

export const phases = [
  ...plans.flatMap((plan) => [...phasesOf(plan.server).map((name) => planPhase(name, plan)), inspectionPhase(plan)]),
  deadlinePhase(300),
  confirmPhase(2222),
  awaitMovePhase(),
  bakePhase(recipeOf(planOf({}).spec, planOf({}).spec.servers)),
  sealPhase(),
  suspension.suspendPhase(),
  suspension.findDeferredPhase(),
  suspension.startAppPhase({ awaitsAnswer: true, isReleased: false }),
  { ...suspension.liftNoticePhase(), steps: [...suspension.liftNoticePhase().steps, suspension.APP_RUNNING] },
];

/**
 * ShellCheck takes most of a second for each script. Those that differ in their steps alone share all of their
 * routines, so they are checked as one script that has every one of their steps, in both modes.
 */
export function mergedScripts() {
  const groups = new Map<string, Set<string>>();
  for (const script of phases.flatMap((phase) => [renderScript(phase, "apply"), renderScript(phase, "check")])) {
    const lines = script.split("\n").filter((line) => !line.startsWith("# hiveforge: "));
    const isCall = (line: string) => /^ {2,4}(step|begin_phase) /.test(line);
    const frame = lines.filter((line) => !isCall(line)).join("\n");
    groups.set(frame, new Set([...(groups.get(frame) ?? []), ...lines.filter(isCall)]));
  }
  return [...groups].map(([frame, calls]) =>
    frame.replace("main() {\n", (open) => `${open}${[...calls].join("\n")}\n`),
  );
}

/** The scripts that are left on a server, and the one that starts a phase. */
export function otherScripts() {
  const installed = [...phases.flatMap(filesOf), ...(ownPayload(plans[0]!).write_files as { content: string }[])]
    .map(({ content }) => String(content))
    .filter((text) => text.startsWith("#!"));
  return [...new Set(installed), `#!/bin/sh\n${/^sh -c '([^']*)'$/.exec(LAUNCHER)![1]}\n`];
}

export function expectShellCheckToPass(scripts: string[], { skip }: TestContext) {
  if (spawnSync("shellcheck", ["--version"]).error) {
    if (process.env.CI) throw new Error("CI may not skip this test. Install shellcheck.");
    skip("shellcheck is not installed");
  }
  const files = scripts.map((text, index) => write(`${index}.sh`, text));
  const { stdout, status } = spawnSync("shellcheck", ["--norc", ...files], { encoding: "utf8" });
  expect(stdout).toBe("");
  expect(status).toBe(0);
}
