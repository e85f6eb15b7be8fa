import { Option } from "commander";
import type { BackupSummary, CopiedPart, OmittedPart } from "../../tenants/backup/types";
import { type Line, table, yellow } from "../output/text";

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

export function partLines(parts: readonly (CopiedPart & { from?: string })[], leftOut: readonly OmittedPart[]): Line[] {
  const rows = parts.map(({ server, name, bytes, from = server }) => [
    server,
    name,
    size(bytes),
    from === server ? "" : `from ${from}`,
  ]);
  const omitted = leftOut.map(({ server, name, reason }) => [server, name, reason]);
  return ["", ...table(rows), ...(omitted.length > 0 ? ["", yellow("Left out"), ...table(omitted)] : [])];
}
