import type { Command } from "commander";
import { InputError } from "../../core/errors";
import type { Invocation } from "../invocation";

interface Flags {
  socket?: string;
  relay?: boolean;
}

export function defineMaintain(enroll: Command, invocation: Invocation): void {
  enroll
    .command("maintain")
    .description("Run the maintainer, which records each node that is confirmed or revoked. It needs no window.")
    .option("--socket <path>", "its Unix socket (default: maintainer.sock in the state's folder)")
    .option("--relay", "record nothing, and pass the notices to a maintainer of your own at --socket")
    .action((flags: Flags) => run(invocation, flags));
}

async function run(invocation: Invocation, flags: Flags): Promise<void> {
  if (flags.relay && !flags.socket) throw InputError.at("--relay", "needs --socket, where your maintainer listens.");
  const { maintain, relay } = await import("../../enrollment/maintainer/maintainer.js");
  const { stateOf } = await import("../../enrollment/window/state.js");
  const stop = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());
  await (flags.relay ? relay : maintain)({
    state: stateOf(invocation.env),
    socket: flags.socket,
    signal: stop.signal,
    onTrouble: (message) => invocation.err.warn(message),
    onListening: (socket) => invocation.err.line(`Listening at ${socket}`),
    onNews: ({ at, event, node }) => invocation.out.line(`${at} ${node.name} ${event}`),
  });
}
