import type { Command } from "commander";
import type { Invocation } from "../invocation";
import { type ServiceFlags, addServiceFlags, placeOf, runUntilSignal } from "../service";

export function define(command: Command, invocation: Invocation): void {
  addServiceFlags(command, 1)
    .description("Run the jobs of a control plane whose database is $DATABASE_URL.")
    .action(async (flags: ServiceFlags) => {
      const place = await placeOf(invocation, flags);
      const { startWorker } = await import("../../control-plane/index.js");
      const worker = await startWorker(place);
      const mode = place.target?.mode ?? "live";
      await runUntilSignal(invocation, worker, `Worker ${worker.name} is waiting for jobs (${mode}).`);
    });
}
