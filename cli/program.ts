import { Command, CommanderError } from "commander";
import { InputError } from "../core/errors";
import { insideLab } from "../lab/running";
import { COMMANDS } from "./commands";
import { reportError } from "./errors";
import { EXIT, Invocation } from "./invocation";
import { MANIFEST } from "./manifest";

const EPILOGUE = `
Start here:
  hiveforge up examples/acme.yaml --dry-run    rehearse a tenant; needs nothing but Node.js
  hiveforge up examples/acme.yaml --lab        build it in the local lab; needs Linux and root
  hiveforge doctor                             see what a live run still needs

Exit codes: 0 done, 1 the work failed, 2 bad input or usage, 3 something billable is left behind.`;

/** One of the package's executables. */
export interface Program {
  name: string;
  description: string;
  epilogue: string;
  commands: typeof COMMANDS;
}

const HIVEFORGE: Program = {
  name: "hiveforge",
  description: "Hardened, healthy, audited servers for each customer of a hosted product.",
  epilogue: EPILOGUE,
  commands: COMMANDS,
};

/** Runs as the process, and ends it. */
export function main(program = HIVEFORGE): void {
  const invocation = new Invocation(process.argv.slice(2), process);

  process.on("uncaughtException", (error) => {
    // A run in progress listens too, and stops in good order.
    if (process.listenerCount("uncaughtException") === 1) process.exit(reportError(invocation, error));
  });

  // Should the work wait on something that never happens, Node.js must not call that a success.
  process.exitCode = EXIT.failed;
  void runCommand(invocation, program).then((code) => process.exit(code));
}

/** Does what the invocation's arguments ask, and gives the exit code once everything is printed. */
export async function runCommand(invocation: Invocation, program = HIVEFORGE): Promise<number> {
  try {
    await parseAndRun(invocation, program);
  } catch (error) {
    invocation.exitCode = reportError(invocation, error);
  }
  await invocation.out.flush();
  if (invocation.out.failure) {
    invocation.err.line(`error: The result could not be written: ${invocation.out.failure.message}`);
    invocation.exitCode ||= EXIT.failed;
  }
  await invocation.err.flush();
  return invocation.exitCode;
}

async function parseAndRun(invocation: Invocation, { name, description, epilogue, commands }: Program): Promise<void> {
  const program = new Command(name)
    .description(description)
    .version(MANIFEST.version)
    .addHelpText("after", epilogue)
    .hook("preAction", (_, command) => void (invocation.lab = command.opts().lab ?? insideLab(invocation.env)))
    .exitOverride()
    .configureOutput({
      writeOut: (text) => invocation.out.write(text),
      writeErr: (text) => invocation.err.write(text),
      outputError: () => undefined,
    });

  const wanted = invocation.argv.find((word) => word !== "help" && !word.startsWith("-"));
  for (const { name, summary, load } of commands) {
    const command = program.command(name).summary(summary);
    if (name === wanted) (await load()).define(command, invocation);
  }

  try {
    await program.parseAsync(invocation.argv, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode !== 0) throw usageError(error, namesIn(program, invocation.argv));
  }
}

/** The words that name the command being used, such as `hiveforge audit show`. */
function namesIn(command: Command, [word, ...rest]: readonly string[]): string[] {
  const chosen = command.commands.find((candidate) => candidate.name() === word);
  return [command.name(), ...(chosen ? namesIn(chosen, rest) : [])];
}

function usageError({ code, message }: CommanderError, names: readonly string[]): InputError {
  if (code === "commander.help") return InputError.at("usage", "Name one of the commands.");
  const reason = message
    .replace(/^error: /, "")
    // The value of a mistyped flag may be a token.
    .replace(/^(unknown option '[^=']*)=.*'/s, "$1'")
    .replace(/\.?$/m, ".")
    .replaceAll("\n", " ");
  return InputError.at("usage", `${reason} See \`${names.join(" ")} --help\`.`);
}
