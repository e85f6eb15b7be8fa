import type { Command } from "commander";
import { DEFAULTS } from "../../control-plane/settings";
import { InputError } from "../../core/errors";
import type { Invocation } from "../invocation";
import { bold } from "../output/text";
import { type ServiceFlags, addServiceFlags, placeOf, runUntilSignal, wholeNumber } from "../service";

interface ServeFlags extends ServiceFlags {
  host: string;
  port: number;
  templates?: string;
  graceDays: number;
  forgetBackups?: boolean;
}

export function define(command: Command, invocation: Invocation): void {
  addServiceFlags(command, 0)
    .description("Run the control plane: the HTTP API, Stripe's webhook and a worker.")
    .option("--port <number>", "the port to listen on; 0 takes a free one", wholeNumber(0, 65535), DEFAULTS.port)
    .option("--host <address>", "the address to listen on", DEFAULTS.host)
    .option("--templates <folder>", "a spec for each tier that a checkout may buy")
    .option(
      "--grace-days <number>",
      "how long a tenant outlasts its subscription",
      wholeNumber(0, 3650),
      DEFAULTS.graceDays,
    )
    .option("--forget-backups", "back up to the default repository, although another was once set")
    .action((flags: ServeFlags) => serve(invocation, flags));
}

async function serve(invocation: Invocation, flags: ServeFlags): Promise<void> {
  const { host, port, templates, graceDays, forgetBackups } = flags;
  // An unset variable in a script must not open the service to every network.
  if (!host.trim()) throw InputError.at("--host", "is empty. Give an address, such as 127.0.0.1.");
  const place = await placeOf(invocation, flags);
  const { startControlPlane } = await import("../../control-plane/index.js");
  const service = await startControlPlane({ ...place, host, port, templates, graceDays, forgetBackups });
  if (service.newToken) invocation.out.line(["The API token, which is not shown again: ", bold(service.newToken)]);
  else if (!invocation.env.HIVEFORGE_API_TOKEN?.trim()) {
    invocation.out.line("The API token is the one shown at the first start. Set HIVEFORGE_API_TOKEN to use another.");
  }
  const mode = place.target?.mode ?? "live";
  await runUntilSignal(invocation, service, ["Listening on ", bold(service.url), ` (${mode}).`]);
}
