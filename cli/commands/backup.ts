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
  keepAll?: boolean;
  list?: boolean;
}

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command)
    .description(
      "Copy a tenant's data and secrets into a restic repository. The app goes on serving. Old backups are thinned.",
    )
    .addOption(repoOption())
    .option("--partial", "back up the rest if a server, or data that it should have, cannot be found")
    .option("--keep-all", "delete no old backup (default: keep the last day's, 7 daily, 4 weekly and 12 monthly)")
    .option("--list", "list the tenant's backups instead")
    .action(async (slug: string, flags: Flags) => {
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      await (flags.list ? list : backUp)(invocation, slug, flags);
    });
}

async function backUp(
  invocation: Invocation,
  slug: string,
  { repo: repository, partial, keepAll }: Flags,
): Promise<void> {
  const { backupTenant } = await import("../../tenants/backup/backup.js");
  const result = await changeTenant(invocation, slug, "The servers clear up by themselves.", (options) =>
    backupTenant(slug, { repository, partial, keepAll, ...options }),
  );
  invocation.report(result, [
    "",
    [green("✓ "), bold(slug), " is backed up as ", bold(result.id), ` in ${result.repository}, with its secrets.`],
    ...partLines(result.parts, result.leftOut),
    "",
    ...result.holds.map(
      ({ server, service, milliseconds }) =>
        `The ${service} on ${server} was held for ${(milliseconds / 1000).toFixed(2)} s.`,
    ),
    ...result.dropped.map((backup) => `Deleted the old backup ${backup.id} of ${takenAt(backup)}.`),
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
