import { Command, InvalidArgumentError, Option } from "commander";
import { messageOf } from "../../../core/errors";
import { interruption } from "../../interruption";
import { BACKENDS, type BackendName, measure } from "./measure";
import { report } from "./report";

interface Flags {
  sizes: number[];
  only?: BackendName;
  runs: number;
  json?: boolean;
}

function say(line: string): void {
  console.error(`[${(performance.now() / 1000).toFixed(0).padStart(4)} s] ${line}`);
}

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give whole numbers from 1.");
  return Number(text);
}

const counts = (text: string): number[] => [...new Set(text.split(",").map(count))].sort((a, b) => a - b);

async function main(): Promise<void> {
  const { sizes, only, runs, json } = new Command("npm run bench:fleet --")
    .description("Time one tenant's commands, and `check --all`, in fleets of several sizes.")
    .option("--sizes <counts>", "how many tenants each fleet has", counts, [10, 100, 1000])
    .addOption(new Option("--only <backend>", "leave out the other backend").choices(BACKENDS))
    .option("--runs <count>", "how many runs each median is taken of", count, 3)
    .option("--json", "print JSON")
    .parse()
    .opts<Flags>();
  const context = { env: process.env, say, signal: interruption(say) };
  const result = await measure({ sizes, runs, backends: only ? [only] : BACKENDS }, context);
  console.log(json ? JSON.stringify(result, null, 2) : report(result));
}

main().catch((error: unknown) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
