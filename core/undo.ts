import { messageOf } from "./errors";

/** How to undo each thing that has been started, in the order of starting. */
export type UndoSteps = (() => unknown)[];

/** Runs the steps, last first. One failure stops no other step. Returns the failures' messages. */
export async function undoAll(steps: UndoSteps): Promise<string[]> {
  const failures: string[] = [];
  for (const step of steps.toReversed()) {
    try {
      await step();
    } catch (error) {
      failures.push(messageOf(error));
    }
  }
  return failures;
}
