import { readFileSync } from "node:fs";
import { unlessThrows } from "../../core/errors";
import { poll } from "../../core/retry";
import { REQUESTS } from "./requests";
import type { Tenant } from "./tenant";
import type { Trial } from "./trial";
import type { Moment } from "./types";

/** Polls until `holds`. Rejects once the run is `over`. */
export async function until(holds: () => boolean | Promise<boolean>, over: AbortSignal, everyMs = 20): Promise<void> {
  await poll(holds, { delayMs: everyMs, signal: over });
  over.throwIfAborted();
}

export function engineOf(tenant: Tenant): number | undefined {
  const isEngine = ([program = "", ...args]: string[]): boolean =>
    /(^|\/)pulumi$/.test(program) && args.some((arg) => arg === "up" || arg === "destroy");
  return tenant.processes().find(({ argv }) => isEngine(argv))?.pid;
}

function isStopped({ command }: Tenant): boolean {
  return /\) T /.test(unlessThrows(() => readFileSync(`/proc/${command?.process.pid}/stat`, "utf8")) ?? "");
}

async function hasPassed(tenant: Tenant, phase: string): Promise<boolean> {
  const fields = ['"kind":"phase"', `"phase":"${phase}"`, '"status":"ok"'];
  const lines = tenant.command ? (await tenant.newLog()).split("\n") : [];
  return lines.some((line) => fields.every((field) => line.includes(field)));
}

/** Has `trigger` called when the next run reaches the moment, unless it is `over` first. */
export async function schedule(trial: Trial, moment: Moment, trigger: () => void, over: AbortSignal): Promise<void> {
  const { world, tenant } = trial;
  const when = (reached: Promise<void>): void => void reached.then(trigger, () => undefined);
  switch (moment.at) {
    case "outset":
      return trigger();
    case "engine":
      return when(until(async () => (await tenant.storage.locks()) > 0 && engineOf(tenant) !== undefined, over));
    case "request":
      return world.atRequest(tenant, REQUESTS[moment.request], trigger, over);
    case "within":
      return when(world.within(tenant, moment, over));
    case "step":
      tenant.stopAt = moment.text;
      return void until(() => isStopped(tenant), over).then(
        () => (trigger(), tenant.command?.process.kill("SIGCONT")),
        () => undefined,
      );
    case "after":
      return when(until(() => hasPassed(tenant, moment.phase), over));
  }
}
