import { mapValues } from "../../core/data";
import { Secret } from "../../core/secret";
import { environmentOf } from "../../spec/compose/variables";
import { MAY_CONFIGURE_COMPOSE } from "../../spec/variable-limits";
import { COMPOSE_PROJECTS, MANAGED, PATHS } from "../paths";
import { environmentText } from "./aliases";
import { type Compose, publishesApp } from "./compose";
import type { Variables } from "./definition";
import { type FileVariables, NO_FILE_VARIABLES } from "./env-files";
import { variablesNamedBy } from "./references";

export const OVERRIDE_PATH = `${PATHS.app}/docker-compose.override.yml`;

/** A shell has these, and Compose would take its value and not that of `.env`. */
const IN_A_SHELL = /^(USER|LOGNAME|SHELL|TERM|LANG|LANGUAGE|MAIL|TZ)$/;

/** What v1 or v2 would alter, even between single quotes. */
const NOT_CARRIED = /['\\\p{Cc}\u2028\u2029]|\$\{/u;

/** `.env`, with those variables that it carries exactly. */
export function envFile(variables: Variables, { project }: FileVariables = NO_FILE_VARIABLES): Secret {
  const ours = Object.entries(variables).filter(([name]) => !MAY_CONFIGURE_COMPOSE.test(name));
  const carried = [...ours, ...Object.entries(project)].filter(([, value]) => isCarried(value));
  const word = (text: string): string => (/^[\w./:@+,-]*$/.test(text) ? text : `'${text}'`);
  const render = (line: (name: string, value: string | Secret) => string): string =>
    `${MANAGED}\nCOMPOSE_PROJECT_NAME=${COMPOSE_PROJECTS.app}\n${carried.map((entry) => line(...entry)).join("")}`;
  return new Secret(
    render((name, value) => `${name}=${word(plain(value))}\n`),
    render((name, value) => `${name}=${value instanceof Secret ? value.masked : word(value)}\n`),
  );
}

/** The override file, which hands each service its variables byte for byte. */
export function overrideFile(compose: Compose, standard: Variables, own: Variables, files?: FileVariables): Secret {
  const given = variablesByService(compose, standard, own, files);
  const render = (show: (value: string | Secret) => string): string => {
    const shown = (variables: Variables): [string, string][] => Object.entries(mapValues(variables, show));
    return environmentText(given.map(([name, variables]) => [name, shown(variables)]));
  };
  return new Secret(render(plain), render(String));
}

/** Other services may be CTF challenges, which are meant to be broken into. So a secret goes only to the web service and to those that name it. */
export function variablesByService(
  compose: Compose,
  standard: Variables,
  own: Variables,
  files = NO_FILE_VARIABLES,
): [string, Variables][] {
  return Object.entries(compose.services).map(([name, service]) => {
    const [environment, named] = [environmentOf(service), variablesNamedBy(service)];
    const fromFiles = files.services.get(name) ?? {};
    const offered = Object.entries(standard).filter(
      ([variable]) => !setsItself(environment, variable) && !Object.hasOwn(fromFiles, variable),
    );
    const given = [...offered, ...Object.entries(own)].filter(
      ([variable, value]) => !(value instanceof Secret) || publishesApp(service) || named.has(variable),
    );
    return [name, { ...fromFiles, ...Object.fromEntries(given) }];
  });
}

/** The variables that the compose file refers to but `.env` cannot carry. Compose's environment does. */
export function interpolated(
  compose: Compose,
  variables: Variables,
  { project } = NO_FILE_VARIABLES,
): Record<string, Secret> {
  const referred = new Set([...JSON.stringify(compose).matchAll(/\$\{?(\w+)/g)].map(([, name]) => name));
  const ours = Object.entries(variables).filter(
    ([name, value]) => !MAY_CONFIGURE_COMPOSE.test(name) && !isCarried(value),
  );
  const theirs = Object.entries(project).filter(([name, value]) => IN_A_SHELL.test(name) || !isCarried(value));
  const wanted = [...ours, ...theirs].filter(([name]) => referred.has(name));
  return mapValues(Object.fromEntries(wanted), (value) => new Secret(plain(value)));
}

/** Whether the service gives the variable a value of its own, rather than passing ours on. */
function setsItself(environment: Map<string, string | undefined>, name: string): boolean {
  return ![undefined, `$${name}`, `\${${name}}`].includes(environment.get(name));
}

function isCarried(value: string | Secret): boolean {
  return !NOT_CARRIED.test(plain(value));
}

function plain(value: string | Secret): string {
  return value instanceof Secret ? value.reveal() : value;
}
