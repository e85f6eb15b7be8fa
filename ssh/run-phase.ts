import { Secret } from "../core/secret";
import { LAUNCHER, renderInput } from "../host/render";
import { type StepResult, parseReport } from "../host/report";
import type { Phase } from "../host/steps";
import { type ExecuteOptions, type Login, execute } from "./client";

export function inputFor(login: Login, phase: Phase, mode: "apply" | "check"): string {
  const sudoPassword = login.password === undefined ? undefined : new Secret(login.password);
  return renderInput(phase, { mode, sudoPassword });
}

/** Runs a phase over a connection of our own, without the engine. A step that fails is among the results. */
export async function runPhase(
  login: Login,
  phase: Phase,
  options: ExecuteOptions & { mode?: "apply" | "check" } = {},
): Promise<StepResult[]> {
  const { exitCode, output } = await execute(login, LAUNCHER, inputFor(login, phase, options.mode ?? "apply"), options);
  const steps = parseReport(output);
  if (steps.length === 0 && exitCode !== 0) {
    throw new Error(`${login.user} cannot run commands as root on ${login.host}: ${output.trim().slice(-500)}`);
  }
  return steps;
}

export function failedStep(steps: readonly StepResult[]): StepResult | undefined {
  return steps.find((step) => step.status === "failed");
}

export function factsOf(steps: readonly StepResult[]): Record<string, string> {
  return Object.fromEntries(steps.flatMap((step) => Object.entries(step.facts)));
}
