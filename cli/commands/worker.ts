import type { Command } from "commander";
import type { Invocation } from "../invocation";
import { type ServiceFlags, addServiceFlags, placeOf, runUntilSignal } from "../service";

export function define(command: Command, invocation: Invocation): void {
  addServiceFlags(command, 1)
    .description("Run the jobs of a control plane whose database is $DATABASE_URL.")
    .action(async (flags: ServiceFlags) => {
      const place = await placeOf(invocation, flags);
      const { startWorker } = await import("../../control-plane/index.js");
      await runUntilSignal(invocation, async () => {
        const worker = await startWorker(place);
        invocation.out.line(`Worker ${worker.name} is waiting for jobs (${place.target?.mode ?? "live"}).`);
        return worker;
      });
    });
}
