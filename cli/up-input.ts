import { statSync } from "node:fs";
import { camelCase, isMapping } from "../core/data";
import { InputError, type Problem } from "../core/errors";
import type { Environment } from "../core/home";
import { type SpecRequest, parseRequest } from "../spec/defaults";
import { text } from "../spec/fields";
import { type SpecFlags, applyFlagsToStored } from "../spec/flags";
import { Reader } from "../spec/reader";
import { loginKeyIn } from "../spec/ssh-keys";
import type { TenantSpec } from "../spec/types";
import { readSpecInput } from "./spec-input";

export interface UpFlags extends SpecFlags {
  lab?: boolean;
  dryRun?: boolean;
  destroy?: boolean;
  rollback: boolean;
  spare?: boolean;
  repair?: boolean;
  rename?: boolean;
  overwrite?: boolean;
  allowReplace?: string[];
  auditLog?: string;
  token?: string;
}

/**
 * Finds all that is wrong with `up`'s file and flags, before the lab is started or the Pulumi SDK is loaded.
 * @param entering Whether the command will run again inside the lab, which supplies a key.
 * @param stored The tenant's spec, which flags without a file change.
 */
export function checkUpInput(
  file: string | undefined,
  flags: UpFlags,
  { env, entering, stored }: { env: Environment; entering: boolean; stored?: TenantSpec },
): { request: SpecRequest; operatorKey?: string } {
  const { input, ...source } = stored
    ? { input: applyFlagsToStored(stored, flags), folder: process.cwd() }
    : readSpecInput(file, flags, env);
  const reader = new Reader(process.cwd(), env);
  let request: SpecRequest | undefined;
  try {
    request = parseRequest(input, {
      ...source,
      env,
      keyOptional: flags.dryRun || entering,
      accepted: stored !== undefined,
    });
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    reader.problems.push(...error.problems);
  }

  const privateKey = text.transform((path) => reader.readFile(path, loginKeyIn));
  const operatorKey = flags.sshKey === undefined ? undefined : reader.read(privateKey, flags.sshKey, "--ssh-key");
  if (flags.lab) reader.problems.push(...domainProblems(input, reader.problems));
  if (entering && file !== undefined && !statSync(file).isFile()) {
    reader.report(file, "is a pipe, which cannot be read again inside the lab. Save the spec to a file.");
  }
  if (flags.auditLog?.trim() === "") reader.report("--audit-log", "is empty. Give a file's path, or leave it out.");
  if (flags.destroy && request?.spec.protect) {
    reader.report("--destroy", "cannot tear down a tenant that has `protect: true`. Remove one of the two.");
  }
  if (!request || reader.problems.length > 0) throw new InputError(reader.problems);
  return { request, operatorKey };
}

/** Looks at the input, not the spec, so that this is reported along with any other problem. */
function domainProblems(input: unknown, known: readonly Problem[]): Problem[] {
  if (!isMapping(input) || known.some(({ path }) => path === "baseDomain")) return [];
  const domain = Object.entries(input).find(([key]) => camelCase(key) === "baseDomain")?.[1];
  if (/\.test\.?$/i.test(String(domain).trim())) return [];
  const message = "must be under .test, the only zones that the lab's DNS serves. Add --base-domain ctfhive.test.";
  return [{ path: "baseDomain", message }];
}
