import { Option } from "commander";
import type {
  AllResult,
  BackupResult,
  BackupSummary,
  CopiedPart,
  ListedBackup,
  OmittedPart,
  VerifyResult,
} from "../../tenants/backup/types";
import { type Line, bold, count, indented, mark, section, table, yellow } from "../output/text";

type Part = CopiedPart & { from?: string };

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

export const repoOption = (): Option =>
  new Option("--repo <repository>", "a folder or an s3: URL (default: $HIVEFORGE_BACKUP_REPOSITORY, else in the home)");

export function size(bytes: number): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${UNITS[power]}`;
}

export function takenAt({ time }: BackupSummary): string {
  return `${time.slice(0, 19).replace("T", " ")} UTC`;
}

export function partLines(parts: readonly Part[], leftOut: readonly OmittedPart[]): Line[] {
  const origin = ({ server, from = server }: Part): string => (from === server ? "" : `from ${from}`);
  const rows = parts.map((part) => [part.server, part.name, size(part.bytes), origin(part)]);
  const omitted = leftOut.map(({ server, name, reason }) => [server, name, reason]);
  return ["", ...table(rows), ...section(yellow("Left out"), omitted)];
}

export function noteOn({ before, partial }: ListedBackup): string {
  return [...(before ? [`before a ${before}`] : []), ...(partial ? ["partial"] : [])].join(", ");
}

export function backedUpLines({ slug, id, bytes, leftOut }: BackupResult): Line[] {
  const omitted = leftOut.map(({ server, name, reason }) => [yellow("Left out"), server, name, reason]);
  return [[mark(true), bold(slug), ` is backed up as ${id} (${size(bytes)}).`], ...table(omitted)];
}

export function verifiedLines({ backup, ok, parts, damaged }: VerifyResult): Line[] {
  const verdict = ok ? `is whole: ${count(parts.length, "archive")}, ${size(backup.bytes)}.` : "is damaged.";
  return [
    [mark(ok), `Backup ${backup.id} of `, bold(backup.slug), ` (${takenAt(backup)}) ${verdict}`],
    ...table(damaged.map(({ server, name, reason }) => [server, name, reason])),
  ];
}

export function allLines<Result>({ tenants }: AllResult<Result>, linesOf: (result: Result) => Line[]): Line[] {
  if (tenants.length === 0) return ["There is no tenant with servers."];
  return tenants.flatMap((each) =>
    each.error === null
      ? linesOf(each.result)
      : [[mark(false), bold(each.slug)], ...indented(each.error.message, "  ")],
  );
}
