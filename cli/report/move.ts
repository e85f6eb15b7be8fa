import { describePlacement } from "../../spec/move";
import type { MovePlan, MoveResult } from "../../tenants/move/types";
import { costSentence } from "../../tenants/preview/wording";
import { EXIT, type Invocation } from "../invocation";
import { warning } from "../output/printer";
import { type Line, type Span, bold, duration, mark, red, table } from "../output/text";
import { nextSteps } from "./advice";
import { size } from "./backup";
import { factLines, failureLines, leftoverLines, recordLines } from "./tenant";

export function planLines({ slug, servers, isUnderWay, cost, repository, warnings }: MovePlan): Line[] {
  if (servers.length === 0) return [[bold(slug), " is where its spec has it: there is nothing to move."]];
  const rows = servers.flatMap(({ label, from, to, oldServerId, dataBytes }): Span[][] => [
    [bold(label), "From", describePlacement(from)],
    ["", "To", describePlacement(to)],
    ...(dataBytes === undefined ? [] : [["", "Copies", size(dataBytes)]]),
    ...(oldServerId ? [["", "Deletes", red(`the ${from.cloud} instance ${oldServerId}`)]] : []),
  ]);
  return [
    [bold(slug), isUnderWay ? " is being moved:" : " would move:"],
    ...table(rows),
    "",
    `${costSentence(cost)} Both servers are billed during the move.`,
    `The backup goes to ${repository}.`,
    ...warnings.map(warning),
  ];
}

export function deletionWarning({ slug }: MovePlan, lab: boolean): Line {
  return [
    red("This deletes "),
    `the old server of the ${lab ? "lab" : "live"} tenant `,
    bold(slug),
    ", with whatever is on it that hiveforge and the app did not put there.",
  ];
}

function meaningOf({ outcome, servers, failedStep, tenant }: MoveResult): string {
  const at = failedStep ? ` at the step ${failedStep}` : "";
  if (outcome === "moved")
    return ` has moved: ${servers.map(({ label, to }) => `${label} is on ${describePlacement(to)}`).join("; ")}.`;
  if (outcome === "unchanged") return " has no move under way, so nothing was changed.";
  if (outcome === "unfinished") return `: the move stopped${at}, and is not finished.`;
  return ` stays on its old server, and the new one is deleted${tenant.error ? `: the move failed${at}` : ""}.`;
}

export function reportMove(invocation: Invocation, result: MoveResult): void {
  const { tenant, outcome, heldMs, backup } = result;
  const isDone = !tenant.error && tenant.audit.ok;
  const facts = [
    ...(heldMs === undefined ? [] : [`Requests were held for ${duration(heldMs)}.`]),
    ...(backup ? [`Backup ${backup.id} was made before the old server was deleted.`] : []),
  ];
  const lines: Line[] = [
    "",
    [mark(isDone), bold(tenant.slug), meaningOf(result)],
    ...(outcome === "moved" ? facts.map((fact) => `  ${fact}`) : []),
    ...failureLines(tenant.error),
    ...leftoverLines(tenant),
    ...factLines(tenant, { real: true }),
    ...recordLines(tenant),
    ...(outcome === "unfinished" ? nextSteps(tenant, { lab: invocation.lab }) : []),
  ];
  const failure = tenant.leftovers.length > 0 || outcome === "unfinished" ? EXIT.leftovers : EXIT.failed;
  invocation.reportEnd(result, lines, isDone ? EXIT.done : failure);
}
