import { createInterface } from "node:readline";
import { InputError } from "../core/errors";
import type { Invocation } from "./invocation";
import type { Line } from "./output/text";

/** Refuses early a command that would have to ask and cannot. `action` completes "is needed to". */
export function requireYesOrTerminal({ stdin }: Invocation, yes: boolean | undefined, action: string): void {
  if (yes || stdin.isTTY) return;
  throw InputError.at("--yes", `is needed to ${action}, as there is no terminal to confirm it on.`);
}

/** Goes on only if the operator types the tenant's slug. */
export async function confirmBySlug(
  invocation: Invocation,
  slug: string,
  warning: Line,
  otherwise: string,
): Promise<void> {
  const { err } = invocation;
  err.line(warning);
  err.write("Type its slug to go on: ");
  const answers = createInterface({ input: invocation.stdin, terminal: false });
  const answer = await answers[Symbol.asyncIterator]().next();
  answers.close();
  if (answer.done) err.line();
  if (answer.done || answer.value.trim() !== slug) {
    throw InputError.at("confirmation", `that is not "${slug}". ${otherwise}`);
  }
}
