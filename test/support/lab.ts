import { beforeAll, describe, inject, it } from "vitest";
import { capture, type ProcessResult } from "../../core/process";
import { labUnavailable, startLab, type Lab, type Place } from "../../lab";

export { waitFor } from "../../core/retry";

let started: Lab | undefined;

/** The environment of a user's shell outside the lab. `hiveforge ... --lab` finds the tests' lab by it. */
export function hostEnv(): Record<string, string | undefined> {
  return { ...process.env, HIVEFORGE_HOME: inject("labTestHome"), HIVEFORGE_NO_DOWNLOADS: "1" };
}

/** The lab that all test files share. It is up in every hook and test of a `describeLab`. */
export function lab(): Lab {
  if (!started) throw new Error("lab() works only in the hooks and tests of a describeLab.");
  return started;
}

/** A suite that needs the lab. Where the lab cannot run it is skipped with the reason, but under CI it fails. */
export function describeLab(name: string, define: () => void): void {
  const obstacle = labUnavailable();
  describe(name, () => {
    if (obstacle) {
      return it("needs the lab", ({ skip }) => {
        if (process.env.CI) throw new Error(`CI may not skip these tests, and ${obstacle}.`);
        console.warn(`Skipped "${name}": ${obstacle}.`);
        skip(obstacle);
      });
    }
    beforeAll(async () => {
      started = await startLab(hostEnv(), console.log);
      await Promise.all([started.clearFault(), started.flushResolver()]);
    });
    define();
  });
}

export interface RunOptions {
  /** `host` is outside the lab and has `hostEnv()`. @default "hub" */
  from?: Place | "host";
  /** Added to the environment; `undefined` removes a variable. */
  env?: Record<string, string | undefined>;
  cwd?: string;
  input?: string;
}

/** Runs a command to its end, whatever its exit code. */
export function run(
  argv: readonly string[],
  { from = "hub", env, cwd, input }: RunOptions = {},
): Promise<ProcessResult> {
  const [command, base] = from === "host" ? [argv, hostEnv()] : [lab().command(argv, { from }), lab().env];
  return capture(command, { env: { ...base, ...env }, cwd, input });
}
