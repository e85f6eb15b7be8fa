import type { Command } from "commander";
import { InputError } from "../../core/errors";
import { formatEndpoint, parseEndpoint } from "../../enrollment/endpoint";
import { GUARD_PORT, parseGuardAddress } from "../../enrollment/guard/address";
import type { Invocation } from "../invocation";
import { parseSeconds } from "../seconds";

const LINES_PER_MINUTE = 300;
const SHORTEST_LIST_SECONDS = 15;

interface Flags {
  listen: string;
  identity: string;
  follow?: string;
  listLifetime?: string;
}

export function defineGuard(enroll: Command, invocation: Invocation): void {
  enroll
    .command("guard")
    .description("Run this member's connection guard: admit known preboots always, and unknown ones during a window.")
    .option("--listen <host[:port]>", "where preboots reach it", `0.0.0.0:${GUARD_PORT}`)
    .option("--identity <folder>", "where the agent keeps this member's identity", "/var/lib/hiveforge/node")
    .option("--follow <node@host[:port]>", "the guard on the machine that opens windows, if that is another")
    .option("--list-lifetime <time>", "how long the guards that follow this one believe it without news (default: 1h)")
    .action((flags: Flags) => guard(invocation, flags));
}

async function guard(invocation: Invocation, flags: Flags): Promise<void> {
  const listen = parseEndpoint(flags.listen, "--listen", GUARD_PORT);
  const follow = flags.follow === undefined ? undefined : parseGuardAddress(flags.follow, "--follow");
  const listSeconds =
    flags.listLifetime === undefined ? undefined : parseSeconds(flags.listLifetime, "--list-lifetime");
  if (listSeconds && follow)
    throw InputError.at(
      "--list-lifetime",
      "is for the guard that signs the list. Give it to the one that this follows.",
    );
  if (listSeconds && listSeconds < SHORTEST_LIST_SECONDS)
    throw InputError.at("--list-lifetime", `must be ${SHORTEST_LIST_SECONDS}s or more, since followers ask every 5 s.`);
  const { startGuard } = await import("../../enrollment/guard/guard.js");

  // A stranger must not be able to fill the disk through this log.
  let lines = 0;
  const minutes = setInterval(() => {
    if (lines > LINES_PER_MINUTE)
      invocation.err.line(`${lines - LINES_PER_MINUTE} more connections in the last minute.`);
    lines = 0;
  }, 60_000).unref();

  const running = await startGuard({
    ...{ env: invocation.env, listen, follow, listSeconds, identity: flags.identity },
    warn: (message) => invocation.err.warn(message),
    onVerdict: (verdict, address) => {
      if (++lines <= LINES_PER_MINUTE) invocation.err.line(`${new Date().toISOString()} ${address} ${verdict}`);
    },
  });
  const stopped = new Promise((resolve) => process.once("SIGINT", resolve).once("SIGTERM", resolve));
  invocation.err.line(`Guarding as ${running.node}@${formatEndpoint(running.listening)}`);
  await stopped;
  clearInterval(minutes);
  await running.stop();
}
