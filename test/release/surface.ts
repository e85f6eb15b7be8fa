import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { Command } from "commander";
import { dryRunService } from "../control-plane/support";
import { bothPrograms } from "../support/programs";
import { CHECKOUT } from "../support/tenants";

type Schema = { properties?: Record<string, Schema>; items?: Schema; anyOf?: Schema[]; enum?: unknown[] };

function commandsIn(command: Command, path: string): string[] {
  return [
    path,
    ...command.options.flatMap(({ long, short }) => [long, short].flatMap((flag) => (flag ? `${path} ${flag}` : []))),
    ...command.commands.flatMap((inner) => commandsIn(inner, `${path} ${inner.name()}`)),
  ];
}

function keysIn({ properties = {}, items, anyOf = [], enum: values = [] }: Schema, path: string): string[] {
  return [
    ...Object.entries(properties).flatMap(([key, inner]) => [`${path}.${key}`, ...keysIn(inner, `${path}.${key}`)]),
    ...(items ? keysIn(items, `${path}[]`) : []),
    ...anyOf.flatMap((choice) => keysIn(choice, path)),
    ...values.map((value) => `${path} = ${value}`),
  ];
}

async function routes() {
  const { api, stop } = await dryRunService();
  const { paths } = await api.get("/openapi.json").finally(stop);
  return Object.entries<object>(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
}

/** The names that a program or a script can rely on, one a line: exports, commands, flags, spec keys and routes. */
export async function surface() {
  const library = createRequire(join(CHECKOUT, "package.json"))("hiveforge");
  const schema = JSON.parse(readFileSync(join(CHECKOUT, "tenant.schema.json"), "utf8"));
  const lines = [
    ...Object.keys(library).map((name) => `export ${name}`),
    ...(await bothPrograms()).commands.flatMap((program) => commandsIn(program, program.name())),
    ...keysIn(schema.definitions.keys, "spec"),
    ...(await routes()),
  ];
  return [...new Set(lines)].sort();
}
