/*
 * OpenSC's pkcs11-tool drives every module, needs no compiler, and as a new process each time it sees a token go.
 * Data travels on its standard streams and the PIN in its environment, so neither is on a disk or in a command line.
 */
import { hasCode } from "../../core/errors";
import type { Environment } from "../../core/home";
import { capture } from "../../core/process";
import type { Secret } from "../../core/secret";
import { TokenBusyError, TokenError } from "./types";

const PIN_VARIABLE = "HIVEFORGE_PKCS11_PIN";
/** Long enough to find the key and touch it. */
const TOUCH_MS = 60_000;
const LOOK_MS = 20_000;

export interface Slot {
  id: string;
  /** The reader's name, of 64 characters at most. */
  reader: string;
  label: string;
  serial: string;
  /** Such as `user PIN locked` and `final user PIN try`. */
  flags: string[];
}

export interface ToolResult {
  ok: boolean;
  output: Buffer;
  errorText: string;
}

interface ToolInput {
  input?: Uint8Array;
  pin?: Secret;
}

export function runTool(
  env: Environment,
  module: string,
  args: readonly string[],
  given: ToolInput = {},
): Promise<ToolResult> {
  const login = given.pin ? ["--pin", `env:${PIN_VARIABLE}`] : [];
  return runProgram(env, "pkcs11-tool", ["--module", module, ...args, ...login], given);
}

export async function runProgram(
  env: Environment,
  program: "pkcs11-tool" | "opensc-tool",
  args: readonly string[],
  { input, pin }: ToolInput = {},
): Promise<ToolResult> {
  const { code, stdout, stderr, signal } = await capture([program, ...args], {
    env: { ...env, [PIN_VARIABLE]: pin?.reveal() },
    // Out of the terminal's reach: Ctrl-C must not look like a token that failed.
    detached: true,
    timeoutMs: pin ? TOUCH_MS : LOOK_MS,
    input,
    encoding: "base64",
  }).catch((error: Error) => {
    const missing = `${program} is not on the path. Install OpenSC, on Debian with \`apt-get install opensc\`.`;
    throw hasCode(error, "ENOENT") ? new TokenError(missing) : new TokenBusyError(error.message);
  });
  const lines = stderr.split("\n").filter((line) => !/^(Using |OAEP |Aborting|$)/.test(line));
  const errorText = signal === "SIGKILL" ? "it did not answer" : lines.join(" ");
  return { ok: code === 0, output: Buffer.from(stdout, "base64"), errorText };
}

/** The initialised tokens in what `--list-slots` prints. */
export function parseSlots(listing: string): Slot[] {
  return listing.split(/\n(?=Slot \d)/).flatMap((section) => {
    const field = (name: string): string | undefined => new RegExp(`\n +${name} *:([^\n]*)`).exec(section)?.[1]?.trim();
    const [, id, reader = ""] = /^Slot \d+ \((0x[0-9a-f]+)\): ?(.*)/.exec(section) ?? [];
    const [label, serial] = [field("token label"), field("serial num")];
    if (id === undefined || label === undefined || serial === undefined) return [];
    return [{ id, reader, label, serial, flags: field("token flags")?.split(", ") ?? [] }];
  });
}
