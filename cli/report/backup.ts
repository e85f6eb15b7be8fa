import { Option } from "commander";
import type { BackupSummary, CopiedPart, OmittedPart } from "../../tenants/backup/types";
import { type Line, section, table, yellow } from "../output/text";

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
