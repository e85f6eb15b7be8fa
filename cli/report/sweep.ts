import type { Orphan, SweepResult } from "../../tenants/sweep/types";
import { type Line, type Span, bold, count, cyan, dim, green, red, table, yellow } from "../output/text";
import { spareCostLines } from "./spares";

export type SweepFlags = Partial<Record<"yes" | "copies" | "unknown" | "lab", boolean>>;

function section(title: Span, items: readonly (Orphan & { reason?: string })[]): Line[] {
  const rows = items.map(({ cloud, kind, id, label, slug, reason }) => {
    const about = [slug && `Made for ${slug}.`, reason].filter(Boolean).join(" ");
    return [cloud, kind, dim(id), label, dim(about)];
  });
  return items.length > 0 ? [title, ...table(rows), ""] : [];
}

export function sweepLines(result: SweepResult, flags: SweepFlags): Line[] {
  const { orphans, spared, deleted, leftovers, unreachable } = result;
  const kept = (["copies", "unknown", "lab"] as const).filter((name) => flags[name]);
  const again = ["hiveforge sweep --yes", ...kept].join(" --");
  const found = count(orphans.length, "orphan");
  let verdict: Line = [yellow(`${found}.`), " To delete them, with all data on their servers: ", cyan(again)];
  if (leftovers.length > 0) verdict = red(`✗ ${leftovers.length} of ${found} may still be there, and be billed.`);
  else if (deleted.length > 0) verdict = [green("✓ "), `Deleted ${found}, and confirmed it in the clouds' listings.`];
  else if (orphans.length === 0) {
    verdict = unreachable.length > 0 ? "No orphans in the other clouds." : [green("✓ "), "No orphans."];
  }
  return [
    ...section(bold("In no stack"), flags.yes ? [] : orphans),
    ...section(bold("Deleted"), deleted),
    ...section(red("Not deleted"), leftovers),
    ...section(bold("Left alone"), spared),
    ...unreachable.map(({ cloud, reason }) => [red(`✗ ${cloud} was not swept: `), reason]),
    ...spareCostLines(result.spares).map((line) => `${line} \`hiveforge spares\` lists and deletes those.`),
    verdict,
  ];
}
