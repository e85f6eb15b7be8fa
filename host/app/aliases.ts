import { composeText, literal } from "./compose";

export type ServiceVariables = [service: string, variables: [name: string, value: string][]];

/** Up to this many characters of values, the file is plain JSON. */
const LARGEST_PLAIN = 256 * 1024;

/**
 * A compose file that gives each service its variables. In a large one each value is written once, and a YAML alias
 * stands for it after that: 100 services with 1 MB of variables would otherwise take 100 MB.
 */
export function environmentText(services: readonly ServiceVariables[]): string {
  const size = services.flatMap(([, variables]) => variables).reduce((sum, [, value]) => sum + value.length, 0);
  if (size <= LARGEST_PLAIN) {
    const entries = services.map(([service, variables]) => [
      service,
      { environment: Object.fromEntries(variables.map(([name, value]) => [name, literal(value)])) },
    ]);
    return composeText({ services: Object.fromEntries(entries) });
  }

  // By the variable's name, so that the file does not show which of two values are the same.
  const anchored = new Map<string, string>();
  const nodeOf = (name: string, value: string): string => {
    if (anchored.get(name) === value) return `*${name}`;
    if (value.length <= name.length || anchored.has(name)) return quoted(literal(value));
    anchored.set(name, value);
    return `&${name} ${quoted(literal(value))}`;
  };
  const blocks = services.map(([service, variables]) => {
    const lines = variables.map(([name, value]) => `\n      ${quoted(name)}: ${nodeOf(name, value)}`);
    return `  ${quoted(service)}:\n    environment:${lines.join("") || " {}"}\n`;
  });
  return `services:\n${blocks.join("")}`;
}

const quoted = (text: string): string => composeText(text).trimEnd();
