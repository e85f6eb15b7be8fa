import { Argument, type Command, Option } from "commander";
import { existsSync } from "node:fs";
import { InputError } from "../core/errors";
import { slugify } from "../spec/slug";

export const jsonOption = (): Option => new Option("--json", "print the result as JSON, alone on standard output");
export const labOption = (): Option => new Option("--lab", "the tenant is in the local lab");

/** Adds a command that has `--json` under another. */
export function subcommand(parent: Command, name: string, description: string): Command {
  return parent.command(name).description(description).addOption(jsonOption());
}

export function slugOfArgument(tenant: string): string {
  if (/\.(ya?ml|jsonl?)$/i.test(tenant) && existsSync(tenant)) {
    const ofLog = /\.jsonl$/i.test(tenant) ? " `hiveforge audit verify` and `show` take a log's file with --log." : "";
    throw InputError.at("tenant", `${tenant} is a file. Give the slug, which \`hiveforge status\` lists.${ofLog}`);
  }
  // A slug that was set by hand may have hyphens in a row, which one made from a name never has.
  const slug = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(tenant) ? tenant : slugify(tenant);
  if (!slug) throw InputError.at("tenant", `"${tenant}" gives no slug. \`hiveforge status\` lists the tenants.`);
  return slug;
}

/** Reaches the action as a slug. */
export function tenantArgument(form: "<tenant>" | "[tenant]"): Argument {
  return new Argument(form, "a slug, or the name that gives it").argParser(slugOfArgument);
}

/** Adds what every command about one tenant has: the tenant as its first argument, `--lab` and `--json`. */
export function aboutTenant(command: Command, form: "<tenant>" | "[tenant]" = "<tenant>"): Command {
  return command.addArgument(tenantArgument(form)).addOption(labOption()).addOption(jsonOption());
}

/** For a flag that may be given more than once. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
