import { join } from "node:path";
import type { Environment } from "../core/home";
import { type Lab, insideLab, runningLab, startLab } from "../lab";
import { runChild } from "./child";
import type { Invocation } from "./invocation";
import { ProgressView } from "./progress";

const LAB_IS_DOWN =
  "The lab is down, and has no tenants. `hiveforge up FILE --lab` starts it; `hiveforge audit --lab` reads their logs.";

export function mustEnterLab({ lab, env }: Invocation): boolean {
  return lab && !insideLab(env);
}

/** The lab, started with its progress shown unless it is up. */
export async function bringLabUp(invocation: Invocation): Promise<Lab> {
  const view = new ProgressView(invocation.err);
  try {
    return await startLab(invocation.env, (line) => view.say(line));
  } finally {
    view.close();
  }
}

/** Runs this same command again inside the lab, and ends as it does. */
export async function rerunInLab(
  invocation: Invocation,
  { lab, argv = invocation.argv, env }: { lab?: Lab; argv?: readonly string[]; env?: Environment } = {},
): Promise<void> {
  const entered = lab ?? (await runningLab(invocation.env));
  if (!entered) throw new Error(LAB_IS_DOWN);
  const command = entered.command([process.execPath, join(__dirname, "main.js"), ...argv]);
  invocation.exitCode = await runChild(command, { env: { ...entered.env, ...env }, interactive: false });
}
