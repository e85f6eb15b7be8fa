import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import type { Environment } from "../../../core/home";
import { type CommandLine, start } from "../../../core/process";
import type { Requests, Sample } from "./figures";

export const VISITOR = join(__dirname, "visitor.js");

/** Does `work` while `command` runs the visitor, and adds what became of the requests to its sample. */
export async function underVisits(
  command: CommandLine,
  env: Environment,
  work: () => Promise<Sample>,
): Promise<Sample> {
  const visitor = start(command, { env, detached: true, stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface(visitor.process.stdout as Readable)[Symbol.asyncIterator]();
  const nextLine = async (): Promise<string> => {
    const { done, value } = await lines.next();
    if (done) throw new Error(`The visitor ended early, with code ${(await visitor.ended).code}.`);
    return value;
  };
  try {
    await nextLine();
    const sample = await work();
    visitor.process.stdin?.end();
    return { ...sample, requests: JSON.parse(await nextLine()) as Requests };
  } finally {
    await visitor.stop();
  }
}
