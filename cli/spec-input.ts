import { dirname, resolve } from "node:path";
import type { Environment } from "../core/home";
import { type SpecRequest, parseRequest } from "../spec/defaults";
import { mergeBases } from "../spec/extends";
import { readSpecFile } from "../spec/file";
import { type SpecFlags, applyFlags } from "../spec/flags";
import { type Origins, originsAfterEdit } from "../spec/origins";
import type { Invocation } from "./invocation";

export interface SpecInput {
  /** The file over its bases, with the flags laid over it. It is not yet checked. */
  input: unknown;
  /** Where its relative paths start from. */
  folder: string;
  origins?: Origins;
}

export function readSpecInput(file: string | undefined, flags: SpecFlags, env: Environment): SpecInput {
  if (file === undefined) return { input: applyFlags(undefined, flags), folder: process.cwd() };
  const folder = dirname(resolve(file));
  // First, since a flag such as --region changes the servers that a base lists.
  const merged = mergeBases(readSpecFile(file), { folder, env });
  const input = applyFlags(merged.input, flags);
  return { input, folder, origins: originsAfterEdit(merged.origins, merged.input, input) };
}

/** The spec for a command that creates nothing, and so can do without the operator's key. */
export function inspectSpec(invocation: Invocation, file: string | undefined, flags: SpecFlags): SpecRequest {
  const { input, ...source } = readSpecInput(file, flags, invocation.env);
  const request = parseRequest(input, { ...source, env: invocation.env, keyOptional: true });
  for (const warning of request.warnings ?? []) invocation.err.warn(warning);
  if (request.spec.authorizedKey.length === 0) {
    invocation.err.warn("There is no authorizedKey. A live run needs one, in the file or from --authorized-key.");
  }
  return request;
}
