import { dirname, resolve } from "node:path";
import { readSpecFile } from "../spec/file";
import { type SpecFlags, applyFlags } from "../spec/flags";
import { parseSpec } from "../spec/parse";
import type { TenantSpec } from "../spec/types";
import type { Invocation } from "./invocation";

/** The file with the flags laid over it, not yet checked, and the folder that its relative paths start from. */
export function readSpecInput(file: string | undefined, flags: SpecFlags): { input: unknown; folder: string } {
  if (file === undefined) return { input: applyFlags(undefined, flags), folder: process.cwd() };
  return { input: applyFlags(readSpecFile(file), flags), folder: dirname(resolve(file)) };
}

/** The spec for a command that creates nothing, and so can do without the operator's key. */
export function inspectSpec(invocation: Invocation, file: string | undefined, flags: SpecFlags): TenantSpec {
  const { input, folder } = readSpecInput(file, flags);
  const spec = parseSpec(input, { folder, env: invocation.env, keyOptional: true });
  if (spec.authorizedKey.length === 0) {
    invocation.err.warn("There is no authorizedKey. A live run needs one, in the file or from --authorized-key.");
  }
  return spec;
}
