import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import type { Role } from "../../spec/roles";
import { type CloudConfig, merge } from "./merge";

/** Goes up when a template changes what a server looks like. */
export const TEMPLATE_VERSION = "5";

const templates: Record<string, CloudConfig> = {};

export function baseTemplate(): CloudConfig {
  return load("base");
}

export function roleTemplate(role: Role): CloudConfig {
  const { include = [], ...own } = load(`roles/${role}`);
  return merge(...(include as string[]).map((part) => load(`parts/${part}`)), own);
}

function load(name: string): CloudConfig {
  return (templates[name] ??= parse(readFileSync(join(__dirname, "templates", `${name}.yaml`), "utf8")) as CloudConfig);
}
