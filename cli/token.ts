import { CLOUDS, cloudsOf } from "../clouds";
import { InputError } from "../core/errors";
import type { Environment } from "../core/home";
import { CLOUD_NAMES } from "../spec/clouds";
import type { TenantSpec } from "../spec/types";
import type { Invocation } from "./invocation";

export const TOKEN_VARIABLES = Object.values(CLOUDS).map(({ tokenVariables }) => `$${tokenVariables[0]}`);

/** Turns `--token` into the variable that the library reads. */
export function tokenSettings(invocation: Invocation, token: string | undefined, spec: TenantSpec): Environment {
  if (token === undefined) return {};
  if (token.trim() === "") throw InputError.at("--token", "is empty. Give the cloud's API token, or leave it out.");
  const [variable] = CLOUDS[CLOUD_NAMES.find((name) => cloudsOf(spec).includes(name)) ?? "linode"].tokenVariables;
  invocation.err.warn(`Other users of this machine can see a command line. Set $${variable} instead of using --token.`);
  // The title takes the command line's place in `ps` for the rest of the run.
  process.title = "hiveforge up";
  return { [variable]: token.trim() };
}

export function withoutToken(argv: readonly string[]): string[] {
  return argv.filter((word, index) => !/^--token(=|$)/.test(word) && argv[index - 1] !== "--token");
}
