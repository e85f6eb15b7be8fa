import type { Command } from "commander";
import type { RollbackOptions } from "../../tenants/releases";
import { changeTenant } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import type { Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { suggest } from "../report/advice";
import { reportRun } from "../report/run";
import { wholeNumber } from "../service";

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command)
    .description("Return a tenant's app to the release before: its files, variables and images, but not its data.")
    .option("--to <release>", "a number from `hiveforge releases`", wholeNumber(1, 1_000_000))
    .option("--old-secrets", "also return to that release's secrets, if they have been replaced")
    .action(async (slug: string, flags: Pick<RollbackOptions, "to" | "oldSecrets">) => {
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      const { rollBackTenant } = await import("../../tenants/releases.js");
      const afterwards = `\`${suggest(invocation, "releases", slug)}\` shows which release is the current one.`;
      const result = await changeTenant(invocation, slug, afterwards, (options) =>
        rollBackTenant(slug, { to: flags.to, oldSecrets: flags.oldSecrets, ...options }),
      );
      if (!result.error) {
        const file = "Take the edit back in the tenant's file too, or the next `up` releases it again.";
        invocation.err.lines([
          "",
          `${slug} ${result.suspendedAt ? "will run, at its resume," : "runs"} what release ${result.returnedTo} ran. Its data is not rolled back. ${file}`,
          ...result.keptSecrets.map(
            (name) => `The secret ${name} keeps its present value. --old-secrets takes it back too.`,
          ),
        ]);
      }
      const again = `${suggest(invocation, "rollback", slug)} --to ${result.returnedTo}`;
      reportRun(invocation, result, { lab: invocation.lab, again: again + (flags.oldSecrets ? " --old-secrets" : "") });
    });
}
