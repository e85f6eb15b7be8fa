import type { Command } from "commander";
import { InputError } from "../../core/errors";
import { type Endpoint, parseEndpoint } from "../../enrollment/endpoint";
import { DEFAULT_PREFIX, parseRange, rangeOf } from "../../enrollment/gateway/range";
import type { WindowSettings } from "../../enrollment/window/open";
import { CLOSE_REASONS, type WindowStatus } from "../../enrollment/window/types";
import { EXIT, type Invocation } from "../invocation";
import { MANIFEST } from "../manifest";
import { type TokenFlags, tokenAccess, withToken } from "../pkcs11";
import { windowLines } from "../report/window";
import { secondsOf } from "../seconds";

const USUAL_PORT = 7443;

interface OpenFlags extends TokenFlags, Pick<WindowSettings, "advertise" | "announce" | "tunnel" | "tftp"> {
  listen?: Endpoint;
  for?: number;
  pending?: number;
  /** Its first two numbers. */
  tunnelRange?: string;
  background?: boolean;
}

export function defineOpen(command: Command, invocation: Invocation): void {
  const endpoint = (flag: string) => (text: string) => parseEndpoint(text, flag, USUAL_PORT);
  command
    .option(
      "--advertise <host:port>",
      "the public address at which cloud servers reach the gateway",
      endpoint("--advertise"),
    )
    .option(
      "--listen <host:port>",
      `default: every address on the advertised port, else 127.0.0.1:${USUAL_PORT}`,
      endpoint("--listen"),
    )
    .option("--for <time>", "close after this long (default: the policy's longest)", secondsOf("--for"))
    .option(
      "--pending <time>",
      "how long a node has to confirm once it has enrolled (default: 1h)",
      secondsOf("--pending"),
    )
    .option(
      "--tunnel-range <cidr>",
      `a /16 that this machine does not use (default: ${rangeOf(DEFAULT_PREFIX)})`,
      (text) => parseRange(text, "--tunnel-range"),
    )
    .option("--background", "return once it is open, and leave it so")
    .option("--tftp <host[:port]>", "serve the images to PXE clients too; needs root")
    .option("--no-announce", "tell no guard: for an organisation that runs no Serf")
    .option("--no-tunnel", "run without root and WireGuard; nodes that enroll then can never confirm");
  withToken(command).action((flags: OpenFlags) => open(invocation, flags));
}

async function open(invocation: Invocation, flags: OpenFlags): Promise<void> {
  const settings = settingsOf(flags);
  const access = tokenAccess(invocation, flags);
  if (flags.background) {
    const { openInBackground } = await import("../../enrollment/window/background.js");
    return show(invocation, await openInBackground(access, settings));
  }
  const { openWindow } = await import("../../enrollment/window/open.js");
  const { catchInterruptions } = await import("../../enrollment/window/interruptions.js");
  const hooks = { signal: catchInterruptions().signal, warn: (message: string) => invocation.err.warn(message) };
  const { status, closed } = await openWindow(access, settings, hooks);
  show(invocation, status);
  invocation.err.line("Ctrl-C or `hiveforge enroll close` closes it.");
  const { reason, detail = "" } = await closed;
  invocation.err.line(`The window is closed: ${CLOSE_REASONS[reason]}. ${detail}`.trim());
  if (reason === "failure" || reason === "token-unresponsive") invocation.exitCode = EXIT.failed;
}

function show(invocation: Invocation, status: WindowStatus): void {
  for (const warning of status.warnings) invocation.err.warn(warning);
  invocation.report({ open: true, ...status }, windowLines(status));
}

function settingsOf({ advertise, announce, tunnel, tftp, ...flags }: OpenFlags): WindowSettings {
  const isEverywhere = ({ host }: Endpoint): boolean => /^[0.:]+$/.test(host);
  if (advertise && (isEverywhere(advertise) || advertise.port === 0)) {
    throw InputError.at("--advertise", "must be an address and a port that other machines can connect to.");
  }
  const everywhere = advertise?.host.includes(":") ? "::" : "0.0.0.0";
  const listen = flags.listen ?? { host: advertise ? everywhere : "127.0.0.1", port: advertise?.port ?? USUAL_PORT };
  if (!advertise && isEverywhere(listen)) {
    throw InputError.at("--listen", "is no address to send nodes to. Give one of this machine's, or add --advertise.");
  }
  const { for: seconds, pending: pendingSeconds, tunnelRange: tunnelPrefix } = flags;
  if (tunnelPrefix && !tunnel) throw InputError.at("--tunnel-range", "has no use with --no-tunnel. Leave one out.");
  const { version } = MANIFEST;
  return { listen, advertise, announce, tunnel, tunnelPrefix, tftp, seconds, pendingSeconds, version };
}
