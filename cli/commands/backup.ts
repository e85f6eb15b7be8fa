import type { Command } from "commander";
import { changeTenant } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import type { Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { bold, green, listing } from "../output/text";
import { partLines, repoOption, size, takenAt } from "../report/backup";

interface Flags {
  repo?: string;
  partial?: boolean;
  list?: boolean;
}

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command)
    .description("Copy a tenant's data and secrets into a restic repository. Its containers stop during the copy.")
    .addOption(repoOption())
    .option("--partial", "back up the rest if a server, or data that it should have, cannot be found")
    .option("--list", "list the tenant's backups instead")
    .action(async (slug: string, flags: Flags) => {
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      await (flags.list ? list : backUp)(invocation, slug, flags);
    });
}

async function backUp(invocation: Invocation, slug: string, { repo: repository, partial }: Flags): Promise<void> {
  const { backupTenant } = await import("../../tenants/backup/backup.js");
  const afterwards = "The servers start their containers again by themselves.";
  const result = await changeTenant(invocation, slug, afterwards, (options) =>
    backupTenant(slug, { repository, partial, ...options }),
  );
  invocation.report(result, [
    "",
    [green("✓ "), bold(slug), " is backed up as ", bold(result.id), ` in ${result.repository}, with its secrets.`],
    ...partLines(result.parts, result.leftOut),
  ]);
}

async function list(invocation: Invocation, slug: string, { repo: repository }: Flags): Promise<void> {
  const { listBackups, resticFor } = await import("../../tenants/backup/snapshots.js");
  const options = { env: invocation.env, repository };
  const backups = await listBackups(slug, options);
  const rows = backups.map((backup) => [bold(backup.id), takenAt(backup), size(backup.bytes), backup.domain]);
  const none = `${resticFor(options).location.address} holds no backup of ${slug}.`;
  invocation.report(backups, listing(["ID", "TIME", "SIZE", "DOMAIN"], rows, none));
}
