import { existsSync } from "node:fs";
import { logPath } from "../audit/locate";
import { InputError, type Problem } from "../core/errors";
import { homeOf } from "../core/home";
import { labHome } from "../lab";
import type { CommonOptions } from "../tenants/types";
import { watchRun } from "./interrupt";
import type { Invocation } from "./invocation";

/** For a call of the library that changes nothing. It prints only notes, such as that the engine is being installed. */
export function readingOptions({ env, err }: Invocation): CommonOptions {
  return { env, onProgress: (event) => void (event.type === "note" && err.line(event.message)) };
}

export function readTenant<T>(
  invocation: Invocation,
  slug: string,
  read: (options: CommonOptions) => Promise<T>,
): Promise<T> {
  return withLabHint(invocation, slug, read(readingOptions(invocation)));
}

/**
 * For a call of the library that changes a tenant. It shows the progress, and Ctrl-C stops it.
 * @param afterwards What the operator has to do if it is cut short.
 */
export function changeTenant<T>(
  invocation: Invocation,
  slug: string,
  afterwards: string,
  change: (options: CommonOptions) => Promise<T>,
): Promise<T> {
  const { env } = invocation;
  return watchRun(invocation, afterwards, (watch) => withLabHint(invocation, slug, change({ env, ...watch })));
}

/** When the work is refused over a slug that only the lab has known, the likely cause is a forgotten `--lab`. */
export async function withLabHint<T>({ env }: Invocation, slug: string, work: Promise<T>): Promise<T> {
  const knows = (home: string): boolean => existsSync(logPath(slug, { HIVEFORGE_HOME: home }));
  try {
    return await work;
  } catch (error) {
    if (!(error instanceof InputError) || knows(homeOf(env)) || !knows(labHome(env))) throw error;
    const hint = "The lab has had one of that name: add --lab.";
    const hinted = (problem: Problem): Problem => ({ ...problem, message: `${problem.message} ${hint}` });
    throw new InputError(error.problems.map((problem) => (problem.path === "tenant" ? hinted(problem) : problem)));
  }
}
