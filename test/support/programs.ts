import { createRequire } from "node:module";
import { join } from "node:path";
import { Command } from "commander";

// The built commands load several times faster than their source.
const built = createRequire(join(__dirname, "../../dist/cli/main.js"));
const { ADMIN }: typeof import("../../cli/admin/program") = built("./admin/program");
const { Invocation }: typeof import("../../cli/invocation") = built("./invocation");
export const { COMMANDS }: typeof import("../../cli/commands") = built("./commands");

/** A command whose subcommands are the two executables, with all of theirs defined. */
export async function bothPrograms() {
  const invocation = new Invocation([], process);
  const programs = new Command();
  for (const [name, commands] of [["hiveforge", COMMANDS] as const, [ADMIN.name, ADMIN.commands] as const]) {
    const program = programs.command(name).version("0");
    for (const entry of commands) (await entry.load()).define(program.command(entry.name), invocation);
  }
  return programs;
}
