import { textsIn } from "../../core/data";
import { environmentOf } from "../../spec/compose/variables";
import type { Data } from "./compose";

/** Compose turns `$$NAME` into `$NAME`. In these keys a shell in the container may then read the variable. */
const COMMAND_KEYS = ["command", "entrypoint", "healthcheck"];

/**
 * The variables that a service asks for: those that it lists in `environment` without a value, those that Compose
 * interpolates into it, and those that its commands read and it gives no value of its own.
 */
export function variablesNamedBy(service: Data): Set<string> {
  const environment = environmentOf(service);
  const listed = [...environment].flatMap(([name, value]) => (value === undefined ? [name] : []));
  const commands = COMMAND_KEYS.flatMap((key) => stringsIn(service[key])).map((text) => text.split("$$").join("$"));
  const read = commands.flatMap(referencesIn).filter((name) => !environment.has(name));
  return new Set([...listed, ...stringsIn(service).flatMap(referencesIn), ...read]);
}

/** The names in `$NAME` and `${NAME...}`, leaving out the escape `$$`. */
function referencesIn(text: string): string[] {
  return [...text.matchAll(/\$\$|\$\{?([A-Za-z_]\w*)/g)].flatMap(([, name]) => name ?? []);
}

/** Values only, since Compose interpolates no key. */
const stringsIn = (value: unknown): string[] => textsIn(value, "").map(([, text]) => text);
