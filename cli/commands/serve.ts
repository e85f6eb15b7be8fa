import { type Command, InvalidArgumentError } from "commander";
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
  watchSeconds: number;
  checkHours: number;
  backupHours: number;
  forgetBackups?: boolean;
  spares?: Record<string, number>;
}

function hours(text: string): number {
  if (/^\d+(\.\d\d?)?$/.test(text) && Number(text) <= 8760) return Number(text);
  throw new InvalidArgumentError("Give a number from 0 to 8760 with at most two decimals, such as 24 or 0.5.");
}

function tierAndCount(text: string, earlier: Record<string, number> = {}): Record<string, number> {
  const [, tier, count] = /^([a-z]+)=(\d+)$/.exec(text) ?? [];
  if (!tier) throw new InvalidArgumentError("Give a tier and a number, such as standard=2.");
  if (Object.hasOwn(earlier, tier)) throw new InvalidArgumentError(`${tier} is given twice. Keep one.`);
  return { ...earlier, [tier]: Number(count) };
}

export function define(command: Command, invocation: Invocation): void {
  addServiceFlags(command, 0)
    .description("Run the control plane: the HTTP API, Stripe's webhook and a worker.")
    .option("--port <number>", "the port to listen on; 0 takes a free one", wholeNumber(0, 65535), DEFAULTS.port)
    .option("--host <address>", "the address to listen on", DEFAULTS.host)
    .option("--templates <folder>", "a spec for each tier that a checkout may buy")
    .option("--spares <tier=number>", "keep so many billed spares for a tier; may be repeated", tierAndCount)
    .option(
      "--grace-days <number>",
      "how long an ended subscription suspends, before the teardown",
      wholeNumber(0, 3650),
      DEFAULTS.graceDays,
    )
    .option(
      "--watch-seconds <number>",
      "how often each site is fetched; 0 for never",
      wholeNumber(0, 86_400),
      DEFAULTS.watchSeconds,
    )
    .option(
      "--check-hours <number>",
      "how often each tenant is checked; 0 for never",
      wholeNumber(0, 8760),
      DEFAULTS.checkHours,
    )
    .option("--backup-hours <number>", "how often each tenant is backed up; 0 for never", hours, DEFAULTS.backupHours)
    .option("--forget-backups", "back up to the default repository, although another was once set")
    .action((flags: ServeFlags) => serve(invocation, flags));
}

async function serve(invocation: Invocation, flags: ServeFlags): Promise<void> {
  // An unset variable in a script must not open the service to every network.
  if (!flags.host.trim()) throw InputError.at("--host", "is empty. Give an address, such as 127.0.0.1.");
  const place = await placeOf(invocation, flags);
  const { startControlPlane } = await import("../../control-plane/index.js");
  const service = await startControlPlane({ ...flags, ...place });
  if (service.newToken) invocation.out.line(["The API token, which is not shown again: ", bold(service.newToken)]);
  else if (!invocation.env.HIVEFORGE_API_TOKEN?.trim()) {
    invocation.out.line("The API's tokens are the stored ones. `hiveforge token create` makes another.");
  }
  const mode = place.target?.mode ?? "live";
  await runUntilSignal(invocation, service, ["Listening on ", bold(service.url), ` (${mode}).`]);
}
