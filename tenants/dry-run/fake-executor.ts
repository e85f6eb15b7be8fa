import { describeStep, filesOf } from "../../host/render";
import type { StepResult } from "../../host/report";
import type { Phase } from "../../host/steps";

export interface FakeExecutorOptions {
  /** A step fails if its command holds one of these texts, or matches one of these expressions. */
  failOn?: readonly (string | RegExp)[];
}

/** What a fake executor was asked to do on one server, or on all. */
export interface Recording {
  /** Each step's command, in order, redacted as in the audit log. */
  commands: string[];
  /** The text of each file that would have been written, by its path. Secrets that the spec gives are in it. */
  files: Record<string, string>;
}

/** Stands in for the servers in a dry run. It runs nothing. */
export class FakeExecutor implements Recording {
  readonly commands: string[] = [];
  readonly files: Record<string, string> = {};
  /** The same, for each server by its label. */
  readonly servers: Record<string, Recording> = Object.create(null);
  private readonly failOn: readonly (string | RegExp)[];

  constructor({ failOn = [] }: FakeExecutorOptions = {}) {
    this.failOn = failOn;
  }

  /** Records a phase's steps, up to and including the first that fails. */
  run(server: string, phase: Phase): StepResult[] {
    const recordings = [this, (this.servers[server] ??= { commands: [], files: {} })];
    const results: StepResult[] = [];
    for (const step of phase.steps) {
      const command = describeStep(step);
      for (const { commands } of recordings) commands.push(command);
      const text = `${step.id}\n${command}`;
      const pattern = this.failOn.find((each) =>
        typeof each === "string" ? text.includes(each) : text.search(each) >= 0,
      );
      const result = { step: step.id, durationMs: 0, facts: {}, warnings: [] };
      if (pattern !== undefined) {
        const output = `The fake executor was told to fail on ${pattern}.`;
        return [...results, { ...result, status: "failed", exitCode: 1, output }];
      }
      for (const { path, content } of filesOf({ ...phase, steps: [step] })) {
        for (const { files } of recordings) files[path] = typeof content === "string" ? content : content.reveal();
      }
      const onlyLooks = phase.name === "ready" || phase.name === "healthcheck";
      results.push({ ...result, status: onlyLooks ? "ok" : "changed", exitCode: 0, output: "" });
    }
    return results;
  }
}
