import { type Command, Option } from "commander";
import { InputError } from "../../core/errors";
import type { AllResult } from "../../tenants/backup/types";
import type { CommonOptions } from "../../tenants/types";
import { changeTenant } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import { watchRun } from "../interrupt";
import { EXIT, type Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { type Line, bold, green, listing } from "../output/text";
import { allLines, backedUpLines, noteOn, partLines, repoOption, size, takenAt, verifiedLines } from "../report/backup";

interface Flags {
  repo?: string;
  partial?: boolean;
  keepAll?: boolean;
  list?: boolean;
  all?: boolean;
  verify?: boolean;
  snapshot?: string;
}

const CLEARS_UP = "The servers clear up by themselves.";
const CHANGES_NOTHING = "Nothing was changed.";

export function define(command: Command, invocation: Invocation): void {
  const making = ["partial", "keepAll"];
  aboutTenant(command, "[tenant]")
    .description(
      "Copy a tenant's data and secrets into a restic repository. The app goes on serving. Old backups are thinned.",
    )
    .addOption(repoOption())
    .option("--all", "every tenant that has servers, in turn; it exits 1 if any fails")
    .option("--partial", "back up the rest if a server, or data that it should have, cannot be found")
    .option("--keep-all", "delete no old backup (default: keep the last day's, 7 daily, 4 weekly and 12 monthly)")
    .addOption(new Option("--list", "list the tenant's backups instead").conflicts(["all", "verify"]))
    .addOption(new Option("--verify", "read a backup back and check its digests instead").conflicts(making))
    .addOption(new Option("--snapshot <id>", "the backup to verify (default: the newest)").conflicts("all"))
    .action(async (slug: string | undefined, flags: Flags) => {
      if (slug === undefined && !flags.all) throw InputError.at("tenant", "is missing. Name one, or pass --all.");
      if (slug !== undefined && flags.all)
        throw InputError.at("--all", "takes no tenant. Remove the one or the other.");
      if (flags.snapshot !== undefined && !flags.verify) throw InputError.at("--snapshot", "goes only with --verify.");
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      if (slug === undefined) return all(invocation, flags);
      await (flags.list ? list : flags.verify ? verify : backUp)(invocation, slug, flags);
    });
}

async function backUp(
  invocation: Invocation,
  slug: string,
  { repo: repository, partial, keepAll }: Flags,
): Promise<void> {
  const { backupTenant } = await import("../../tenants/backup/backup.js");
  const result = await changeTenant(invocation, slug, CLEARS_UP, (options) =>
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

async function verify(invocation: Invocation, slug: string, { repo: repository, snapshot }: Flags): Promise<void> {
  const { verifyBackup } = await import("../../tenants/backup/verify.js");
  const result = await watchRun(invocation, CHANGES_NOTHING, (watch) =>
    verifyBackup(slug, { env: invocation.env, repository, snapshot, ...watch }),
  );
  const lines = ["", ...verifiedLines(result), ...partLines(result.parts, [])];
  invocation.reportEnd(result, lines, result.ok ? EXIT.done : EXIT.failed);
}

async function all(invocation: Invocation, { repo: repository, partial, keepAll, verify }: Flags): Promise<void> {
  const { backupAll, verifyAllBackups } = await import("../../tenants/backup/all.js");
  const run = async <Result>(
    work: (options: CommonOptions) => Promise<AllResult<Result>>,
    linesOf: (result: Result) => Line[],
  ): Promise<void> => {
    const result = await watchRun(invocation, verify ? CHANGES_NOTHING : CLEARS_UP, ({ signal, onProgress }) =>
      work({
        env: invocation.env,
        signal,
        // The view has one row for each label and phase, which all tenants would share.
        onProgress: (event) => void (event.type !== "phase" && onProgress(event)),
      }),
    );
    invocation.reportEnd(result, allLines(result, linesOf), result.ok ? EXIT.done : EXIT.failed);
  };
  if (verify) await run((options) => verifyAllBackups({ repository, ...options }), verifiedLines);
  else await run((options) => backupAll({ repository, partial, keepAll, ...options }), backedUpLines);
}

async function list(invocation: Invocation, slug: string, { repo: repository }: Flags): Promise<void> {
  const { listBackups, resticFor } = await import("../../tenants/backup/snapshots.js");
  const options = { env: invocation.env, repository };
  const backups = await listBackups(slug, options);
  const rows = backups.map((each) => [bold(each.id), takenAt(each), size(each.bytes), each.domain, noteOn(each)]);
  const none = `${resticFor(options).location.address} holds no backup of ${slug}.`;
  invocation.report(backups, listing(["ID", "TIME", "SIZE", "DOMAIN", "NOTE"], rows, none));
}
