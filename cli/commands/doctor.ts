import type { Command } from "commander";
import { type Check, backupsOf, checkMachine } from "../doctor-checks";
import { EXIT, type Invocation } from "../invocation";
import { jsonOption } from "../options";
import { type Span, bold, dim, green, red, table, yellow } from "../output/text";

const MARKS: Record<Check["state"], Span> = { ok: green("✓"), absent: yellow("-"), problem: red("✗") };

export function define(command: Command, invocation: Invocation): void {
  command
    .description("Check this machine, and say what to back up. It installs nothing and calls no cloud.")
    .addOption(jsonOption())
    .action(async () => {
      const checks = await checkMachine(invocation.env);
      const backUp = backupsOf(invocation.env);
      const ok = checks.every(({ state }) => state !== "problem");
      invocation.report({ ok, checks, backUp }, [
        bold("This machine"),
        ...table(checks.map(({ name, state, detail }) => [MARKS[state], name, detail])),
        "",
        bold("Back up"),
        ...table(
          backUp.flatMap(({ name, where, why }) => [
            [name, where],
            ["", dim(why)],
          ]),
        ),
      ]);
      if (!ok) invocation.exitCode = EXIT.failed;
    });
}
