import type { Command } from "commander";
import { mustEnterLab, rerunInLab } from "../in-lab";
import { watchRun } from "../interrupt";
import { EXIT, type Invocation } from "../invocation";
import { jsonOption } from "../options";
import { type SweepFlags, sweepLines } from "../report/sweep";

export function define(command: Command, invocation: Invocation): void {
  command
    .description("List what carries this installation's tag in the clouds and belongs to no stack.")
    .option("-y, --yes", "delete it, with all data on its servers")
    .option("--copies", "include what has the tag under a name that hiveforge never gives, such as a clone")
    .option("--unknown", "include what this backend cannot account for; never from a restored backup")
    .option("--lab", "sweep the local lab's clouds")
    .addOption(jsonOption())
    .action(async (flags: SweepFlags) => {
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      const { sweepClouds } = await import("../../tenants/sweep/index.js");
      const result = await watchRun(invocation, "Sweep again to see what is left.", (watch) =>
        sweepClouds({ env: invocation.env, delete: flags.yes, copies: flags.copies, unknown: flags.unknown, ...watch }),
      );
      invocation.report(result, sweepLines(result, { ...flags, lab: invocation.lab }));
      if (result.leftovers.length > 0) invocation.exitCode = EXIT.leftovers;
      else if (result.unreachable.length > 0) invocation.exitCode = EXIT.failed;
    });
}
