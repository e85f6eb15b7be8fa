import { mapValues } from "../../core/data";
import { Secret } from "../../core/secret";
import { COMPOSE_PROJECTS, MANAGED, PATHS } from "../paths";
import { environmentText } from "./aliases";
import { type Compose, publishesApp } from "./compose";
import type { Variables } from "./definition";
import { environmentOf, variablesNamedBy } from "./references";

export const OVERRIDE_PATH = `${PATHS.app}/docker-compose.override.yml`;

/** Names that would configure Compose itself if they stood in `.env` or in its environment. */
const CONFIGURES_COMPOSE = /^(COMPOSE_|DOCKER_|LD_|PYTHON|PATH$|HOME$)/;

/** What v1 or v2 would alter, even between single quotes. */
const NOT_CARRIED = /['\\\p{Cc}\u2028\u2029]|\$\{/u;

/** `.env`, with those variables that it carries exactly. */
export function envFile(variables: Variables): Secret {
  const carried = Object.entries(variables).filter(
    ([name, value]) => !CONFIGURES_COMPOSE.test(name) && isCarried(value),
  );
  const word = (text: string): string => (/^[\w./:@+,-]*$/.test(text) ? text : `'${text}'`);
  const render = (line: (name: string, value: string | Secret) => string): string =>
    `${MANAGED}\nCOMPOSE_PROJECT_NAME=${COMPOSE_PROJECTS.app}\n${carried.map((entry) => line(...entry)).join("")}`;
  return new Secret(
    render((name, value) => `${name}=${word(plain(value))}\n`),
    render((name, value) => `${name}=${value instanceof Secret ? value.masked : word(value)}\n`),
  );
}

/** The override file, which hands each service its variables byte for byte. */
export function overrideFile(compose: Compose, standard: Variables, own: Variables): Secret {
  const given = variablesByService(compose, standard, own);
  const render = (show: (value: string | Secret) => string): string => {
    const shown = (variables: Variables): [string, string][] => Object.entries(mapValues(variables, show));
    return environmentText(given.map(([name, variables]) => [name, shown(variables)]));
  };
  return new Secret(render(plain), render(String));
}

/** Other services may be CTF challenges, which are meant to be broken into. So a secret goes only to the web service and to those that name it. */
export function variablesByService(compose: Compose, standard: Variables, own: Variables): [string, Variables][] {
  return Object.entries(compose.services).map(([name, service]) => {
    const [environment, named] = [environmentOf(service), variablesNamedBy(service)];
    const offered = Object.entries(standard).filter(([variable]) => !setsItself(environment, variable));
    const given = [...offered, ...Object.entries(own)].filter(
      ([variable, value]) => !(value instanceof Secret) || publishesApp(service) || named.has(variable),
    );
    return [name, Object.fromEntries(given)];
  });
}

/** Names and values, in turn, that the compose file refers to but `.env` cannot carry. Compose's environment does. */
export function interpolated(compose: Compose, variables: Variables): (string | Secret)[] {
  const referred = new Set([...JSON.stringify(compose).matchAll(/\$\{?(\w+)/g)].map(([, name]) => name));
  return Object.entries(variables)
    .filter(([name, value]) => referred.has(name) && !CONFIGURES_COMPOSE.test(name) && !isCarried(value))
    .flatMap(([name, value]) => [name, new Secret(plain(value))]);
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
