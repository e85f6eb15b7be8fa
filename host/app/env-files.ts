/** The values of the user's `.env` and env files. They go into hiveforge's own two files, and count as secrets there. */
import { Secret } from "../../core/secret";
import { DOT_ENV } from "../../spec/compose/app-files";
import { entriesOf } from "../../spec/compose/places";
import { envFilesIn } from "../../spec/compose/service-variables";
import { environmentOf, hasCompose, namesUsedBy, resolve, variablesOf } from "../../spec/compose/variables";
import type { AppSpec } from "../../spec/types";
import { CONFIGURES_COMPOSE } from "../../spec/variable-limits";
import type { Variables } from "./definition";

export interface FileVariables {
  /** Those of `.env` that the compose file uses, and that neither the spec nor hiveforge sets. */
  project: Variables;
  /** By service: what its env files set and its `environment` does not. */
  services: Map<string, Variables>;
}

export const NO_FILE_VARIABLES: FileVariables = { project: {}, services: new Map() };

export function fileVariables(app: AppSpec, standard: Variables): FileVariables {
  if (!hasCompose(app) || !app.files) return NO_FILE_VARIABLES;
  const ours = new Map(
    Object.entries(standard).map(([name, value]) => [name, value instanceof Secret ? value.reveal() : value]),
  );
  const { given, dotEnv, all } = variablesOf(app, (name) => ours.get(name));
  const resolved = resolve(app);
  const fromDotEnv = (name: string): [string, Secret][] => {
    const entry = given(name) === undefined ? dotEnv.entries.get(name) : undefined;
    return entry ? [[name, new Secret(entry.value)]] : [];
  };
  // The spec's secrets take the place of those in `.env`, or the web service and its database would get two passwords.
  const valueIn = (key: string, name: string, value: string): string =>
    key === DOT_ENV && Object.hasOwn(app.secretEnv, name) ? (given(name) ?? value) : value;
  const envFiles = envFilesIn(app, resolved, all);

  const services = entriesOf(resolved, "services").map(([name, service]): [string, Variables] => {
    const environment = environmentOf(service);
    const listed = [...environment].flatMap(([variable, value]) => (value === undefined ? [variable] : []));
    const set = envFiles
      .filter(({ service }) => service === name)
      .flatMap(({ key, entries }) =>
        [...entries].map(([variable, { value }]) => [variable, valueIn(key, variable, value)] as const),
      )
      .filter(
        ([variable]) => !environment.has(variable) || (listed.includes(variable) && given(variable) === undefined),
      )
      .map(([variable, value]): [string, Secret] => [variable, new Secret(value)]);
    return [name, Object.fromEntries([...set, ...listed.flatMap(fromDotEnv)])];
  });
  const used = [...namesUsedBy(app.compose)].filter(
    (name) => /^[A-Za-z_]\w*$/.test(name) && name !== "PWD" && !CONFIGURES_COMPOSE.test(name),
  );
  return { project: Object.fromEntries(used.sort().flatMap(fromDotEnv)), services: new Map(services) };
}
