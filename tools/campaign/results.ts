import { appendFileSync } from "node:fs";
import { parseObject } from "../../core/data";
import { InputError } from "../../core/errors";
import { readIfPresent } from "../../core/files";
import type { Case, CaseResult } from "./types";

export interface Summary {
  seed: number;
  cases: number;
  onGuests: number;
  passed: number;
  failed: string[];
  notStruck: string[];
  notRun: string[];
  results: CaseResult[];
}

/** The newest result of each case under one seed. With a file, one JSON line each, they outlast the run. */
export class Results {
  private readonly latest = new Map<string, CaseResult>();

  constructor(
    private readonly seed: number,
    private readonly path?: string,
  ) {
    if (path === undefined) return;
    for (const line of readIfPresent(path)?.split("\n").filter(Boolean) ?? []) {
      const result = parseObject(line) as CaseResult | undefined;
      if (typeof result?.id !== "string" || typeof result.outcome !== "string") {
        throw InputError.at("--results", `${path} has a line that is no result. Name another file.`);
      }
      if (result.seed === seed) this.latest.set(result.id, result);
    }
    // Fails now, and not after the first case, if the file cannot be written.
    appendFileSync(path, "");
  }

  hasPassed(id: string): boolean {
    return this.latest.get(id)?.outcome === "passed";
  }

  add(outcome: Omit<CaseResult, "seed">): void {
    const result = { ...outcome, seed: this.seed };
    this.latest.set(result.id, result);
    if (this.path !== undefined) appendFileSync(this.path, `${JSON.stringify(result)}\n`);
  }

  summaryOf(cases: readonly Case[]): Summary {
    const ended = (outcome?: CaseResult["outcome"]): string[] =>
      cases.map(({ id }) => id).filter((id) => this.latest.get(id)?.outcome === outcome);
    return {
      seed: this.seed,
      cases: cases.length,
      onGuests: cases.filter(({ onGuest }) => onGuest).length,
      passed: ended("passed").length,
      failed: ended("failed"),
      notStruck: ended("not-struck"),
      notRun: ended(undefined),
      results: cases.flatMap(({ id }) => this.latest.get(id) ?? []),
    };
  }
}
