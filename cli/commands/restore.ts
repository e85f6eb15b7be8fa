import type { Command } from "commander";
import type { BackupSummary, RestoreResult } from "../../tenants/backup/types";
import { readTenant, changeTenant } from "../call-library";
import { confirmBySlug, requireYesOrTerminal } from "../confirm";
import { mustEnterLab, rerunInLab } from "../in-lab";
import { EXIT, type Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { type Line, bold, mark, red, section, yellow } from "../output/text";
import { partLines, repoOption, size, takenAt } from "../report/backup";
import { factLines, failureLines } from "../report/tenant";

interface Flags {
  repo?: string;
  snapshot?: string;
  from?: string;
  registryOnly?: boolean;
  backupFirst?: boolean;
  yes?: boolean;
}

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command)
    .description("Replace a tenant's data with a backup's, and run the probes. Access that was revoked stays revoked.")
    .addOption(repoOption())
    .option("--snapshot <id>", "an id from `hiveforge backup --list` (default: the newest)")
    .option("--from <slug>", "take the backup of this tenant, though it is another one")
    .option("--registry-only", "restore nothing but the registry's data, for an app whose image lies there")
    .option("--backup-first", "back up the data that is about to be replaced")
    .option("-y, --yes", "do not ask for the slug")
    .action(async (slug: string, flags: Flags) => {
      requireYesOrTerminal(invocation, flags.yes, `restore ${slug}`);
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      const { backupToRestore, restoreTenant } = await import("../../tenants/backup/restore.js");
      const { repo: repository, snapshot, from, registryOnly, backupFirst } = flags;
      const wanted = { repository, snapshot, from, registryOnly, backupFirst };
      if (!flags.yes) {
        const backup = await readTenant(invocation, slug, (options) =>
          backupToRestore(slug, { ...wanted, ...options }),
        );
        await confirmBySlug(invocation, slug, warningOf(slug, backup, flags, invocation.lab), "Nothing was restored.");
        // A newer backup may arrive while the question waits.
        wanted.snapshot = backup.id;
      }
      const result = await changeTenant(invocation, slug, "No data is lost: run the restore again.", (options) =>
        restoreTenant(slug, { ...wanted, ...options }),
      );
      report(invocation, result);
    });
}

function warningOf(slug: string, backup: BackupSummary, { registryOnly }: Flags, lab: boolean): Line {
  return [
    red("This replaces "),
    `the ${registryOnly ? "registry's data" : "data"} of the ${lab ? "lab" : "live"} tenant `,
    bold(slug),
    ` with backup ${backup.id} of ${backup.domain} (${takenAt(backup)}, ${size(backup.bytes)}).`,
  ];
}

function report(invocation: Invocation, result: RestoreResult): void {
  const { tenant, backup, parts, peers, leftOut, oldData } = result;
  const isHealthy = !tenant.error;
  const kept = oldData.map(({ server, path }) => [server, path]);
  const ending = isHealthy ? "." : ", but is not healthy. Fix the cause, then restore again.";
  const lines: Line[] = [
    "",
    [mark(isHealthy), bold(tenant.slug), ` is restored from backup ${backup.id} (${takenAt(backup)})${ending}`],
    ...failureLines(tenant.error),
    ...partLines(parts, leftOut),
    ...result.backupsBefore.flatMap(({ id }) => ["", `The data that it replaced is in backup ${id}.`]),
    ...(peers.length > 0 ? ["", `These VPN peers are back: ${peers.join(", ")}.`] : []),
    ...section(yellow("The data that it replaced is kept until you delete it"), kept),
    ...factLines(tenant, { real: true }),
  ];
  invocation.reportEnd(result, lines, isHealthy ? EXIT.done : EXIT.failed);
}
