import type { Command } from "commander";
import { changeTenant } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import type { Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { suggest } from "../report/advice";
import { reportSuspension } from "../report/run";

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command)
    .description("Stop a tenant's app, and answer its visitors with a notice and 503. Its data stays.")
    .action(async (slug: string) => {
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      const { suspendTenant } = await import("../../tenants/suspend.js");
      const afterwards = `Run \`${suggest(invocation, "suspend", slug)}\` again to finish.`;
      const result = await changeTenant(invocation, slug, afterwards, (options) => suspendTenant(slug, options));
      reportSuspension(invocation, result, "suspend");
    });
}
