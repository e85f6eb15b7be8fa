import { inspect } from "node:util";
import { InputError, type Problem, messageOf } from "../core/errors";
import { EXIT, type Invocation } from "./invocation";
import { type Line, type Span, bold, oneLine, red } from "./output/text";

/** Shows what was thrown, and gives the exit code for it. */
export function reportError(invocation: Invocation, error: unknown): number {
  const problems = error instanceof InputError ? error.problems : [];
  const message = messageOf(error);
  if (invocation.json) invocation.out.json({ error: { message }, problems });
  invocation.err.lines(errorLines(message, problems));
  if (invocation.env.HIVEFORGE_DEBUG === "1") invocation.err.line(inspect(error));
  return error instanceof InputError ? EXIT.badInput : EXIT.failed;
}

function errorLines(message: string, problems: readonly Problem[]): Line[] {
  const label = [red("error:"), " "];
  const [first, second] = problems;
  if (!first) return [[...label, message]];
  if (!second) return [[...label, ...describe(first)]];
  return [[...label, `${problems.length} problems`], ...problems.map((problem) => ["  ", ...describe(problem)])];
}

function describe({ path, message }: Problem): Span[] {
  return [bold(oneLine(path)), `: ${message.replaceAll("\n", "\n    ")}`];
}
