/** The variables that Compose reads a tenant's compose file with, and the file with them filled in. */
import type { Mapping } from "../../core/data";
import { PLACEHOLDER } from "../placeholders";
import type { AppSpec } from "../types";
import { CONFIGURES_COMPOSE, MAY_CONFIGURE_COMPOSE } from "../variable-limits";
import { DOT_ENV, linesOf } from "./app-files";
import { type EnvFile, parseEnvFile } from "./env-file";
import { bounded, expand, type Lookup, UNKNOWN } from "./interpolation";
import { entriesOf, listOf, mappingOf, mapScalars } from "./places";

/** An app that has a compose file, as far as it could be read. */
export type ComposeApp = Partial<AppSpec> & { compose: Mapping };

export const hasCompose = <App extends Partial<AppSpec>>(app: App): app is App & ComposeApp =>
  app.compose !== undefined;

const STANDARD = ["SITE_URL", "SECRET_KEY", "SERVER_SECRET", "LAB_ENABLED", "TIER"];
const OF_REGISTRY = ["REGISTRY_HOST", "REGISTRY_USER", "REGISTRY_PASS"];

/** hiveforge's own variables, where their values are not at hand. */
export function standardLookup(hasRegistry = true): Lookup {
  return (name) => (STANDARD.includes(name) || (hasRegistry && OF_REGISTRY.includes(name)) ? UNKNOWN : undefined);
}

/** What Compose has on the server without being told. It runs in the compose file's folder. */
const BUILT_IN = new Map([
  ["COMPOSE_PROJECT_NAME", "forge-app"],
  ["PWD", "."],
]);

export interface ProjectVariables {
  /** From the spec and from hiveforge. */
  given: Lookup;
  dotEnv: EnvFile;
  /** Those, and then `.env`: what an env file may use. */
  all: Lookup;
  /** What of them the compose file may use. */
  forCompose: Lookup;
}

export function variablesOf(app: Partial<AppSpec>, standard: Lookup = standardLookup()): ProjectVariables {
  const own = new Map(Object.entries({ ...app.env, ...app.secretEnv }));
  const given: Lookup = (name) => (own.get(name) === PLACEHOLDER ? UNKNOWN : (own.get(name) ?? standard(name)));
  const outer: Lookup = (name) => given(name) ?? BUILT_IN.get(name);
  const dotEnv = parseEnvFile(linesOf(app.files?.[DOT_ENV] ?? ""), outer);
  const all: Lookup = (name) => outer(name) ?? dotEnv.entries.get(name)?.value;
  const isKeptOut = (name: string): boolean => (own.has(name) ? MAY_CONFIGURE_COMPOSE : CONFIGURES_COMPOSE).test(name);
  return { given, dotEnv, all, forCompose: (name) => (isKeptOut(name) ? BUILT_IN.get(name) : all(name)) };
}

/** The compose file with its variables filled in. It holds secrets, and is only for looking at. */
export function resolve(app: ComposeApp, lookup: Lookup = variablesOf(app).forCompose): Mapping {
  const known = bounded(lookup);
  return mapScalars(app.compose, (value) => (typeof value === "string" ? expand(value, known).text : value));
}

/** A service's `environment` in either syntax. A variable that is listed without a value has `undefined`. */
export function environmentOf({ environment }: Mapping): Map<string, string | undefined> {
  if (!Array.isArray(environment)) {
    const entries = Object.entries(mappingOf(environment));
    return new Map(entries.map(([name, value]) => [name, value === null ? undefined : String(value)]));
  }
  return new Map(
    listOf(environment).map((item) => {
      const entry = String(item);
      const at = entry.indexOf("=");
      return at === -1 ? [entry, undefined] : [entry.slice(0, at), entry.slice(at + 1)];
    }),
  );
}

/** Every variable that Compose looks up for this file. */
export function namesUsedBy(compose: Mapping): Set<string> {
  const names = new Set<string>();
  const note: Lookup = (name) => void names.add(name);
  mapScalars(compose, (value) => typeof value === "string" && expand(value, note));
  for (const [, service] of entriesOf(compose, "services")) {
    for (const [name, value] of environmentOf(service)) if (value === undefined) note(name);
  }
  for (const [, { environment }] of [...entriesOf(compose, "secrets"), ...entriesOf(compose, "configs")]) {
    if (typeof environment === "string") note(environment);
  }
  return names;
}
