import { structuredPatch } from "diff";

const CONTEXT_LINES = 3;
/** Past this many edits, finding the shortest diff takes seconds and helps no reader. */
const MAX_EDITS = 2000;

const linesOf = (text: string): string[] => (text === "" ? [] : text.replace(/\n$/, "").split("\n"));
const ended = (text: string): string => (text === "" || text.endsWith("\n") ? text : `${text}\n`);

/** The hunks of a unified diff, with `@@` alone between them. Empty if the texts are alike. */
export function diffOf(before: string, after: string, context = CONTEXT_LINES): string {
  const patch = structuredPatch("", "", ended(before), ended(after), "", "", { context, maxEditLength: MAX_EDITS });
  const hunks = patch?.hunks.map(({ lines }) => lines) ?? [
    [...linesOf(before).map((line) => `-${line}`), ...linesOf(after).map((line) => `+${line}`)],
  ];
  return hunks.map((lines) => lines.join("\n")).join("\n@@\n");
}
