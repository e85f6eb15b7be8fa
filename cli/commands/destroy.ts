import type { Command } from "commander";
import { changeTenant } from "../call-library";
import { confirmBySlug, requireYesOrTerminal } from "../confirm";
import { mustEnterLab, rerunInLab } from "../in-lab";
import type { Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { bold, red } from "../output/text";
import { suggest } from "../report/advice";
import { reportRun } from "../report/run";

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command)
    .description("Delete a tenant's servers, firewalls and DNS records, and confirm that they are gone.")
    .option("-y, --yes", "do not ask for the slug")
    .option("--force", "go on though the cloud lists nothing of the tenant's, as after deleting it all by hand")
    .action(async (slug: string, flags: { yes?: boolean; force?: boolean }) => {
      requireYesOrTerminal(invocation, flags.yes, `destroy ${slug}`);
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      if (!flags.yes) await confirm(invocation, slug);

      const { destroyTenant } = await import("../../tenants/destroy.js");
      const afterwards = `Servers may be left and billed: run \`${suggest(invocation, "destroy", slug)}\` again.`;
      const result = await changeTenant(invocation, slug, afterwards, (options) =>
        destroyTenant(slug, { force: flags.force, ...options }),
      );
      reportRun(invocation, result, invocation);
    });
}

function confirm(invocation: Invocation, slug: string): Promise<void> {
  const tenant = [`the ${invocation.lab ? "lab" : "live"} tenant `, bold(slug)];
  const warning = [red("This deletes "), ...tenant, ", with all data on its servers."];
  return confirmBySlug(invocation, slug, warning, "Nothing was destroyed.");
}
