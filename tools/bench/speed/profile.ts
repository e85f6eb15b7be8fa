import type { Profile } from "./figures";

/** A line of output, and when it came in seconds since the run began. */
export interface TimedLine {
  at: number;
  text: string;
}

/** A stage by its name, and the line that ends it. */
export type Milestone = [stage: string, end: RegExp];

/**
 * Cuts a run at its milestones. A stage lasts from the end of the one before it, so the stages add up to the whole.
 * One whose line never came is left out, and its time goes to the next.
 */
export function profileOf(lines: readonly TimedLine[], milestones: readonly Milestone[], seconds: number): Profile {
  const ends = milestones.flatMap(([stage, end]) => {
    const line = lines.findLast(({ text }) => end.test(text));
    return line ? [{ stage, at: line.at }] : [];
  });
  const ordered = [...ends.sort((a, b) => a.at - b.at), { stage: "after the last probe", at: seconds }];
  return Object.fromEntries(ordered.map(({ stage, at }, index) => [stage, at - (ordered[index - 1]?.at ?? 0)]));
}
