/*
 * OpenSC's pkcs11-tool drives every module, needs no compiler, and as a new process each time it sees a token go.
 * Data travels on its standard streams and the PIN in its environment, so neither is on a disk or in a command line.
 */
import { spawn } from "node:child_process";
import { hasCode } from "../../core/errors";
import type { Environment } from "../../core/home";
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

export interface ToolOutcome {
  ok: boolean;
  output: Buffer;
  complaint: string;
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
): Promise<ToolOutcome> {
  const login = given.pin ? ["--pin", `env:${PIN_VARIABLE}`] : [];
  return runProgram(env, "pkcs11-tool", ["--module", module, ...args, ...login], given);
}

export function runProgram(
  env: Environment,
  program: "pkcs11-tool" | "opensc-tool",
  args: readonly string[],
  { input, pin }: ToolInput = {},
): Promise<ToolOutcome> {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, {
      env: { ...env, [PIN_VARIABLE]: pin?.reveal() },
      // Out of the terminal's reach: Ctrl-C must not look like a token that failed.
      detached: true,
    });
    const timer = setTimeout(() => child.kill("SIGKILL"), pin ? TOUCH_MS : LOOK_MS);
    const [output, complaint]: [Buffer[], Buffer[]] = [[], []];
    child.stdout.on("data", (chunk: Buffer) => output.push(chunk));
    child.stderr.on("data", (chunk: Buffer) => complaint.push(chunk));
    child.stdin.on("error", () => undefined).end(input);
    child.on("error", (error) => {
      clearTimeout(timer);
      const missing = `${program} is not on the path. Install OpenSC, on Debian with \`apt-get install opensc\`.`;
      reject(hasCode(error, "ENOENT") ? new TokenError(missing) : new TokenBusyError(error.message));
    });
    child.on("close", (code) => {
      clearTimeout(timer);
      const lines = Buffer.concat(complaint).toString().split("\n");
      const said = lines.filter((line) => !/^(Using |OAEP |Aborting|$)/.test(line)).join(" ");
      resolve({ ok: code === 0, output: Buffer.concat(output), complaint: child.killed ? "it did not answer" : said });
    });
  });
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
