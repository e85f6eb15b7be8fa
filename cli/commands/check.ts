import type { Command } from "commander";
import { readTenant } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import { EXIT, type Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { checkLines } from "../report/check";

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command)
    .description("Look at a tenant's health, drift and open ports, changing nothing. It exits 1 on any finding.")
    .action(async (slug: string) => {
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      const { checkTenant } = await import("../../tenants/check/index.js");
      const result = await readTenant(invocation, slug, (options) => checkTenant(slug, options));
      invocation.report(result, checkLines(result, invocation));
      if (!result.ok) invocation.exitCode = EXIT.failed;
    });
}
