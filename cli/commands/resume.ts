import type { Command } from "commander";
import { changeTenant } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import type { Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { suggest } from "../report/advice";
import { reportSuspension } from "../report/run";

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command)
    .description("Start a suspended tenant's app again, with the edits that were applied meanwhile.")
    .action(async (slug: string) => {
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      const { resumeTenant } = await import("../../tenants/suspend.js");
      const afterwards = `Run \`${suggest(invocation, "resume", slug)}\` again to finish.`;
      const result = await changeTenant(invocation, slug, afterwards, (options) => resumeTenant(slug, options));
      reportSuspension(invocation, result, "resume");
    });
}
