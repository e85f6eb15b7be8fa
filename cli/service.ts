/** What `serve` and `worker` share. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { join } from "node:path";
import type { PlaneOptions, Service } from "../control-plane";
import { DEFAULTS } from "../control-plane/settings";
import { InputError } from "../core/errors";
import { databaseSettings } from "../database/settings";
import { pathsOf } from "../lab/paths";
import { bringLabUp, mustEnterLab } from "./in-lab";
import type { Invocation } from "./invocation";
import { type Line, dim, oneLine } from "./output/text";

export interface ServiceFlags {
  dryRun?: boolean;
  jobs: number;
}

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

export function addServiceFlags(command: Command, fewestJobs: number): Command {
  return command
    .addOption(new Option("--dry-run", "rehearse each order against a fake server; creates nothing").conflicts("lab"))
    .option("--lab", "build tenants in the local lab, starting that if it is down")
    .option("--jobs <number>", "how many tenants to work on at once", wholeNumber(fewestJobs, 64), DEFAULTS.jobs);
}

/** The service stays outside the lab, where its port can be reached, and its jobs go inside. */
export async function placeOf(invocation: Invocation, flags: ServiceFlags): Promise<PlaneOptions> {
  const log = (line: string): void => invocation.err.line([dim(new Date().toISOString()), ` ${oneLine(line)}`]);
  const common = { env: invocation.env, jobs: flags.jobs, log };
  if (flags.dryRun) return { ...common, target: { mode: "dry-run" } };
  if (!invocation.lab) return common;
  // The lab's tenants end with the lab, and so does their database.
  const folder = join(pathsOf(invocation.env).run, "control-plane");
  if (!mustEnterLab(invocation)) return { ...common, folder, target: { mode: "lab" } };

  const { libraryEnvironment } = await import("../control-plane/plane.js");
  const { DATABASE_URL, HIVEFORGE_LAB_DATABASE_URL } = invocation.env;
  const database = databaseSettings(libraryEnvironment({ DATABASE_URL: HIVEFORGE_LAB_DATABASE_URL || DATABASE_URL }));
  if (database && !database.host.startsWith("/")) {
    throw InputError.at(
      "DATABASE_URL",
      "must name a Unix socket to be reached from the lab. Add ?host=/run/postgresql",
    );
  }
  const lab = await bringLabUp(invocation);
  return { ...common, folder, env: lab.env, target: { mode: "lab", command: (argv) => lab.command(argv) } };
}

/**
 * Runs until a signal, and then until the jobs in hand are done, or a second signal hands them back.
 * @param readyLine Printed only once a signal would be handled, since whoever reads it may send one at once.
 */
export async function runUntilSignal(invocation: Invocation, service: Service, readyLine: Line): Promise<void> {
  const [stopping, hurry] = [new AbortController(), new AbortController()];
  const stopped = new Promise((resolve) => stopping.signal.addEventListener("abort", resolve));
  const onSignal = (): void => (stopping.signal.aborted ? hurry : stopping).abort();
  for (const signal of SIGNALS) process.on(signal, onSignal);
  invocation.out.line(readyLine);
  await stopped;
  invocation.err.line("Stopping once the jobs in hand are done. A second signal hands them back to the queue.");
  await service.stop(hurry.signal);
  for (const signal of SIGNALS) process.off(signal, onSignal);
}
