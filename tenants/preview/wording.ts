import type { Price } from "../cost";
import type { CostChange, FilePreview, PhaseChange, ResourceChange, StepChange } from "./types";

// The sentences that a preview has both in the terminal and in a pull request's comment. None of it holds a user's free text.

export const STATUS_WORDS: Record<FilePreview["status"], string> = {
  create: "would be created",
  update: "would change",
  unchanged: "no change",
  destroy: "would be destroyed",
  refused: "would be refused",
  failed: "could not be previewed",
};

export const SIGNS: Record<ResourceChange["action"], string> = { create: "+", update: "~", replace: "!", delete: "-" };

export function money(prices: readonly Price[], signed = false): string {
  const each = prices.map(
    ({ amount, currency }) => `${signed && amount > 0 ? "+" : ""}${amount.toFixed(2)} ${currency}`,
  );
  return each.join(", ");
}

export function costDifference(cost: Pick<CostChange, "change" | "complete"> | null): string {
  if (!cost || (!cost.complete && cost.change.length === 0)) return "not known";
  return (money(cost.change, true) || "no change") + (cost.complete ? "" : ", and some not known");
}

export function costSentence(cost: CostChange): string {
  const sum = ({ totals, complete }: CostChange["before"]): string =>
    [money(totals), complete ? "" : "an unknown sum"].filter(Boolean).join(" and ") || "nothing";
  const [before, after] = [sum(cost.before), sum(cost.after)];
  return `Monthly cost: ${costDifference(cost)} (${before === after ? before : `from ${before} to ${after}`}).`;
}

export function changeCounts({ resources, phases }: Pick<FilePreview, "resources" | "phases">): string {
  const counts = Object.keys(SIGNS).flatMap((action) => {
    const { length } = resources.filter((resource) => resource.action === action);
    return length > 0 ? `${length} to ${action}` : [];
  });
  const running = phases.length > 0 ? [`${phases.length} phase${phases.length === 1 ? "" : "s"} to run`] : [];
  return [...counts, ...running].join(", ");
}

export function resourceLine({ action, cloud, kind, label }: ResourceChange): string {
  return `${SIGNS[action]} ${action} ${cloud} ${kind} ${label}`;
}

export function phaseLine({ server, phase, steps, codeChanged }: PhaseChange): string {
  const running = steps.filter(({ change }) => change !== "removed").length;
  const differing = steps.filter(({ change }) => change !== "same").length;
  const isNew = steps.every(({ change }) => change === "added");
  const edits = isNew ? "" : `, ${differing || "no"} edit${differing === 1 ? "" : "s"}`;
  const code = codeChanged ? ", new code in this release of hiveforge" : "";
  return `${server}: ${phase}, ${running} step${running === 1 ? "" : "s"}${edits}${code}`;
}

/** A step's name, and its files unless the name says them. */
export function stepTitle({ step, files }: StepChange): string {
  const others = files.filter((path) => !step.endsWith(path));
  return others.length > 0 ? `${step} (${others.join(", ")})` : step;
}
