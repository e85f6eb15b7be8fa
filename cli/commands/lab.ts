import { type Command, Option } from "commander";
import { type LabStatus, type Place, labStatus, labUnavailable, runningLab, stopLab } from "../../lab";
import { runChild } from "../child";
import { bringLabUp } from "../in-lab";
import type { Invocation } from "../invocation";
import { subcommand } from "../options";
import { type Line, type Span, bold, dim, green, red, section, yellow } from "../output/text";

export function define(command: Command, invocation: Invocation): void {
  const { env } = invocation;
  const showStatus = async (): Promise<void> => {
    const status = await labStatus(env);
    invocation.report(status, describe(status));
  };

  command.description(
    "The local cloud: real Debian guests, SSH, Docker and ACME behind stand-ins for the clouds' APIs.",
  );
  subcommand(command, "up", "Start the lab, unless it is up.").action(() => bringLabUp(invocation).then(showStatus));
  const about = "Say whether the lab is up, which guests it has and which of its parts are stand-ins.";
  subcommand(command, "status", about).action(showStatus);
  command
    .command("exec")
    .description("Run a command inside the lab, with its network and settings. Starts the lab if it is down.")
    .usage("[options] -- <command...>")
    .argument("<command...>", "the program and its arguments; no shell reads them")
    .addOption(
      new Option("--from <place>", "peer is some other machine on the lab's internet")
        .choices(["hub", "peer"])
        .default("hub"),
    )
    .action(async (argv: string[], { from }: { from: Place }) => {
      const lab = (await runningLab(env)) ?? (await bringLabUp(invocation));
      invocation.exitCode = await runChild(lab.command(argv, { from }), { env: lab.env, interactive: true });
    });
  command
    .command("story")
    .description(
      "Play enrollment through: an organisation, a window, a node and a tenant on it. Leaves nothing behind.",
    )
    .action(async () => (await import("./lab-story.js")).showDemo(invocation));
  subcommand(command, "down", "Stop the lab and all of its tenants. Their audit logs stay.").action(async () => {
    await stopLab(env);
    const status = await labStatus(env);
    invocation.report(status, [[green("✓"), ` The lab is down. Its tenants' audit logs stay in ${status.home}.`]]);
  });
}

function describe({ running, home, guests, parts }: LabStatus): Line[] {
  if (!running) {
    const obstacle = labUnavailable();
    return [`The lab is down${obstacle ? `, and cannot run here: ${obstacle}.` : ". `hiveforge lab up` starts it."}`];
  }
  const stateOf = (isRunning: boolean): Span => (isRunning ? green("running") : red("stopped"));
  const guestRows = guests.map(({ hostname, ipv4, suite, running }) => [hostname, ipv4, suite, stateOf(running)]);
  const partRows = parts.map(({ name, kind, detail }) => [name, (kind === "real" ? green : yellow)(kind), dim(detail)]);
  return [
    ["The lab is ", green("up"), `, in ${home}.`],
    ...section(bold("Guests"), guests.length > 0 ? guestRows : [["none"]]),
    ...section(bold("Parts"), partRows),
  ];
}
