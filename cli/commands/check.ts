import type { Command } from "commander";
import { readTenant } from "../call-library";
import { aboutLab, mustEnterLab, rerunInLab } from "../in-lab";
import { EXIT, type Invocation } from "../invocation";
import { type LabFlag, jsonOption, labOption, tenantArgument } from "../options";
import { checkLines } from "../report/check";

export function define(command: Command, invocation: Invocation): void {
  command
    .description("Look at a tenant's health, drift and open ports, changing nothing. It exits 1 on any finding.")
    .addArgument(tenantArgument("<tenant>"))
    .addOption(labOption())
    .addOption(jsonOption())
    .action(async (slug: string, flags: LabFlag) => {
      if (mustEnterLab(invocation, flags)) return rerunInLab(invocation);
      const { checkTenant } = await import("../../tenants/check/index.js");
      const result = await readTenant(invocation, slug, (options) => checkTenant(slug, options));
      invocation.report(result, checkLines(result, { lab: aboutLab(invocation, flags) }));
      if (!result.ok) invocation.exitCode = EXIT.failed;
    });
}
