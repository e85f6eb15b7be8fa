import { readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { isMapping } from "../../core/data";
import { InputError, type Problem, refuseAny } from "../../core/errors";
import type { Environment } from "../../core/home";
import { checkUserData } from "../../host/cloud-init";
import { mergeBases } from "../../spec/extends";
import { readSpecFile } from "../../spec/file";
import { withOrigins } from "../../spec/origins";
import { parseSpec } from "../../spec/parse";
import type { TenantSpec } from "../../spec/types";

/** By tier. Each is a whole spec, but for the name and the slug. */
export type Templates = ReadonlyMap<string, TenantSpec>;

/** A template must leave room for a slug of this length in its names. */
export const MAX_SLUG_LENGTH = 48;
const TEMPLATE_FILE = /^(solo|standard|pro)\.(ya?ml|json)$/;
const SHARED_SECRET = "is a secret that every customer would share. Remove it, and each tenant gets its own.";

export function exampleTemplates(): string {
  return join(dirname(require.resolve("hiveforge/package.json")), "examples", "tiers");
}

function readTemplate(file: string, tier: string, env: Environment, keyOptional: boolean): TenantSpec {
  const content = readSpecFile(file);
  const own = { name: "Template", slug: "x".repeat(MAX_SLUG_LENGTH) };
  try {
    const folder = dirname(file);
    const { input, origins } = mergeBases(content, { folder, env });
    const given = isMapping(input) ? input : {};
    const spec = parseSpec({ tier, ...given, ...own }, { folder, env, keyOptional, origins });
    const faults: [path: string, isFault: boolean, message: string][] = [
      ["name", "name" in given, "comes from the checkout. Remove it."],
      ["slug", "slug" in given, "follows from the customer's name. Remove it."],
      ["tier", spec.tier !== tier, `is not the file's name. Remove it, or make it ${tier}.`],
      ["expiresAt", spec.expiresAt !== undefined, "follows from the subscription. Remove it."],
      ["domains", spec.domains !== undefined, "can be one tenant's alone. Remove it, and add them to that tenant."],
      ["serverSecret", spec.serverSecret !== undefined, SHARED_SECRET],
      ["registryPassword", spec.registryPassword !== undefined, SHARED_SECRET],
      ["servers", spec.servers.some(({ ssh }) => ssh), "has a server that exists, which every customer would share."],
    ];
    const problems = faults.flatMap(([path, isFault, message]) => (isFault ? [{ path, message }] : []));
    refuseAny(withOrigins(problems, origins));
    checkUserData(spec, origins);
    return spec;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(error.problems.map(({ path, message }): Problem => ({ path: `${file}: ${path}`, message })));
  }
}

/** Reads and checks every template, so that a mistake shows at the start and not at a customer's checkout. */
export function readTemplates(folder: string, env: Environment, keyOptional: boolean): Templates {
  const templates = new Map<string, TenantSpec>();
  const names = statSync(folder, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(folder).sort() : [];
  for (const name of names) {
    const tier = TEMPLATE_FILE.exec(name.toLowerCase())?.[1];
    if (tier && templates.has(tier)) throw InputError.at(folder, `has two templates for ${tier}. Keep one.`);
    if (tier) templates.set(tier, readTemplate(join(folder, name), tier, env, keyOptional));
  }
  if (templates.size > 0) return templates;
  throw InputError.at(folder, `is not a folder with solo.yaml, standard.yaml or pro.yaml. Copy ${exampleTemplates()}.`);
}
