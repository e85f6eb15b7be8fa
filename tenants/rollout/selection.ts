/* Reads the specs that a rollout is to apply. */
import { dirname, resolve } from "node:path";
import { repeats } from "../../core/data";
import { InputError, type Problem, refuseAny } from "../../core/errors";
import { type SpecRequest, parseRequest } from "../../spec/defaults";
import { readSpecFile } from "../../spec/file";
import { isSpareName } from "../../spec/spare";
import { withoutBases } from "../../spec/tenant-files";
import type { TenantSpec } from "../../spec/types";
import { withSession } from "../shared/session";
import { storedInput } from "../shared/stored-spec";
import type { CommonOptions } from "../types";
import { MAX_TENANTS } from "./limits";
import { type RolloutOptions, type RolloutSelection, isDryRun } from "./options";
import { appliesSpecs } from "./types";

/** A spec that a stack holds was checked when it came, perhaps by an earlier release, and names no file. */
export function requestFrom(stored: TenantSpec, { env }: CommonOptions): SpecRequest {
  return parseRequest(stored, { env, keyOptional: true, accepted: true });
}

function readGiven({ files = [], specs = [] }: RolloutSelection, options: RolloutOptions): SpecRequest[] {
  const { env = process.env, action = "up" } = options;
  const onlyNames = !appliesSpecs(action) && { keyOptional: true, onUnreadSecret: () => undefined };
  const parsing = { env, keyOptional: isDryRun(options), ...onlyNames };
  const paths = [...new Map(files.map((path) => [resolve(path), { path }])).values()];
  const sources = [
    ...withoutBases(paths, env).map(({ path }) => ({
      name: path,
      read: () => parseRequest(readSpecFile(path), { ...parsing, folder: dirname(resolve(path)) }),
    })),
    ...specs.map((spec, index) => ({ name: `specs[${index}]`, read: () => parseRequest(spec, parsing) })),
  ];
  const problems: Problem[] = [];
  const tenants = sources.flatMap(({ name, read }) => {
    try {
      return [{ name, request: read() }];
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      for (const { path, message } of error.problems) {
        problems.push({ path: path === name ? name : `${name}: ${path}`, message });
      }
      return [];
    }
  });
  for (const [{ name, request }, first] of repeats(tenants, ({ request }) => request.spec.slug)) {
    const message = `"${request.spec.slug}" is also the tenant of ${first.name}. Set another \`slug\` in one of the two.`;
    problems.push({ path: `${name}: slug`, message });
  }
  refuseAny(problems);
  return tenants.map(({ request }) => request);
}

function readOthers(given: readonly SpecRequest[], options: CommonOptions): Promise<SpecRequest[]> {
  const named = new Set(given.map(({ spec }) => spec.slug));
  return withSession(options, async ({ stacks }) => {
    const others: SpecRequest[] = [];
    for (const slug of [...(await stacks.slugs())].sort()) {
      const stored = named.has(slug) || isSpareName(slug) ? undefined : storedInput(await stacks.state(slug));
      if (stored) others.push(requestFrom(stored, options));
    }
    return others;
  });
}

/** @throws InputError with every problem of every spec. */
export async function readSelection(selection: RolloutSelection, options: RolloutOptions): Promise<SpecRequest[]> {
  const given = readGiven(selection, options);
  const requests = [...given, ...(selection.all ? await readOthers(given, options) : [])];
  if (requests.length === 0) throw InputError.at("tenants", "There is none to roll out to. Name their files.");
  if (requests.length > MAX_TENANTS) throw InputError.at("tenants", `A rollout takes ${MAX_TENANTS} at most.`);
  // A mistyped slug would leave in the very tenant that was to be spared.
  const unknown = (selection.except ?? []).filter((slug) => !requests.some(({ spec }) => spec.slug === slug));
  refuseAny(unknown.map((slug) => ({ path: "except", message: `"${slug}" is not among the tenants. Give a slug.` })));
  return requests;
}
