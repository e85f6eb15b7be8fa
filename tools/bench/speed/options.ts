import { Command, InvalidArgumentError } from "commander";
import { CONTESTANTS } from "./figures";

export const PARTS = [...CONTESTANTS, "servers", "dry-run", "audit"] as const;
export type Part = (typeof PARTS)[number];

export interface Options {
  only: readonly Part[];
  runs: number;
  warmUp: boolean;
  json?: boolean;
  from?: string;
}

function parts(list: string, earlier: readonly Part[]): Part[] {
  const named = list.split(",").map((name) => {
    const part = PARTS.find((known) => known === name.trim());
    if (!part) throw new InvalidArgumentError(`There is no "${name}". Choose among ${PARTS.join(", ")}.`);
    return part;
  });
  return earlier === PARTS ? named : [...earlier, ...named];
}

function count(text: string): number {
  if (!/^[1-9]\d?$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1 to 99.");
  return Number(text);
}

export function benchCommand(): Command {
  return new Command("npm run bench --")
    .description("Time hiveforge in the lab against bare SSH, Ansible and pyinfra. docs/benchmarks.md has the method.")
    .option<readonly Part[]>("--only <parts>", "what to measure, with commas between", parts, PARTS)
    .option("--runs <count>", "how many runs each median is taken of", count, 3)
    .option("--no-warm-up", "leave out the untimed first tenant, when the caches are known to be warm")
    .option("--json", "print the result as JSON, alone on standard output")
    .option("--from <file>", "measure nothing, and print a result that --json gave earlier");
}
