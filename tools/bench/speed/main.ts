import { messageOf } from "../../../core/errors";
import { readText } from "../../../core/text";
import { interruption } from "../../interruption";
import { type Result, measure } from "./measure";
import { type Options, benchCommand } from "./options";
import { report } from "./report";

function say(line: string): void {
  console.error(`[${(performance.now() / 1000).toFixed(0).padStart(4)} s] ${line}`);
}

function savedResult(path: string): Result {
  // npm puts the script's name ahead of its output, unless it is told to be silent.
  const json = /^\{$.*^\}$/ms.exec(readText(path))?.[0];
  if (!json?.includes('"ratios"')) throw new Error(`${path} holds no result. Save one with --json.`);
  return JSON.parse(json) as Result;
}

async function main(): Promise<void> {
  const options = benchCommand().parse().opts<Options>();
  // A live tenant's database, token or log would change what is timed, or be written to.
  const live = /^(HIVEFORGE_(DATABASE_|LAB_DATABASE_|AUDIT_LOG)|CF_API_TOKEN)/;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !live.test(name)));
  const result = options.from
    ? savedResult(options.from)
    : await measure(options, { env, say, signal: interruption(say) });
  console.log(options.json ? JSON.stringify(result, null, 2) : report(result));
  if (result.differences.length > 0) throw new Error("The contestants did not leave the same server.");
}

main().catch((error: unknown) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
