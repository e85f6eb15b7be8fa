import type { Command } from "commander";
import { InputError } from "../../core/errors";
import { prepareKeys } from "../../engine/storage/keys";
import type { TenantCheck } from "../../tenants/check/all";
import { readTenant, readingOptions } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import { EXIT, type Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { checkLines, fleetCheckLine, tenantCheckLines } from "../report/check";
import { wholeNumber } from "../service";

interface CheckFlags {
  all?: boolean;
  jobs?: number;
  quiet?: boolean;
}

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command, "[tenant]")
    .description("Look at a tenant's health, drift and open ports, changing nothing. It exits 1 on any finding.")
    .option("--all", "check every tenant, and fetch its site")
    .option("--jobs <number>", "with --all: how many tenants to check at once (default: 4)", wholeNumber(1, 64))
    .option("--quiet", "with --all: print only what is wrong, as for cron")
    .action(async (slug: string | undefined, flags: CheckFlags) => {
      if (slug === undefined && !flags.all) throw InputError.at("tenant", "is missing. Name one, or pass --all.");
      const flag = (["all", "jobs", "quiet"] as const).find((name) => flags[name] !== undefined);
      if (slug !== undefined && flag) {
        throw InputError.at(`--${flag}`, "is for a check of all tenants. Leave out the tenant, or this flag.");
      }
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      prepareKeys(invocation.env);
      const ok = await (slug === undefined ? checkAll(invocation, flags) : checkOne(invocation, slug));
      if (!ok) invocation.exitCode = EXIT.failed;
    });
}

async function checkOne(invocation: Invocation, slug: string): Promise<boolean> {
  const { checkTenant } = await import("../../tenants/check/index.js");
  const result = await readTenant(invocation, slug, (options) => checkTenant(slug, options));
  invocation.report(result, checkLines(result, invocation));
  return result.ok;
}

async function checkAll(invocation: Invocation, { jobs, quiet }: CheckFlags): Promise<boolean> {
  const { checkAllTenants } = await import("../../tenants/check/all.js");
  const onChecked = (result: TenantCheck): void => {
    if (!invocation.json && !(quiet && result.ok)) invocation.out.lines(tenantCheckLines(result, invocation));
  };
  const fleet = await checkAllTenants({ ...readingOptions(invocation), concurrency: jobs, onChecked });
  // Finding no tenant at all is worth a mail, as cron may lack the backend's settings.
  invocation.report(fleet, quiet && fleet.ok && fleet.tenants.length > 0 ? [] : [fleetCheckLine(fleet)]);
  return fleet.ok;
}
