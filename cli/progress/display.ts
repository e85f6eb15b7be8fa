import type { Line } from "../output/text";

/** `stopped` is for a task that the run ended without finishing. */
export type TaskResult = "ok" | "failed" | "unchanged" | "stopped";

export interface Display {
  say(line: Line): void;
  start(task: string): void;
  end(task: string, result: TaskResult, milliseconds: number | undefined): void;
  close(): void;
}
