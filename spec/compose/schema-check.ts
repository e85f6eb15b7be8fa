/** Holds a compose file against the schema that a version of Compose has, and says in our own words what is wrong. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { ErrorObject, ValidateFunction } from "ajv";
import type { Mapping } from "../../core/data";
import { nearest } from "../reader";
import { isUnknown } from "./interpolation";
import { mappingOf, type Place, type Report, valueAt } from "./places";

export type Version = "v1" | "v2";

const validators = new Map<Version, ValidateFunction>();

/** The validator loads on first use, so a tenant without a compose file does not wait for it. */
function validatorOf(version: Version): ValidateFunction {
  let validate = validators.get(version);
  if (validate) return validate;
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const { Ajv } = require("ajv") as typeof import("ajv");
  const text = readFileSync(join(__dirname, "schemas", `${version}.json`), "utf8");
  // The schemas name their parts as an older draft did. No `$ref` goes by those names.
  const isName = (key: string, value: unknown): boolean => /^(\$?id|\$schema)$/.test(key) && typeof value === "string";
  const schema = JSON.parse(text, (key, value: unknown) => (isName(key, value) ? undefined : value)) as Mapping;
  const options = { allErrors: true, verbose: true, strict: false, messages: false, ownProperties: true };
  const unchecked = { meta: false, validateSchema: false, validateFormats: false, code: { optimize: false } };
  validate = new Ajv({ ...options, ...unchecked, inlineRefs: false }).compile(schema);
  validators.set(version, validate);
  return validate;
}

const TYPES: Record<string, string> = {
  string: "text",
  integer: "a whole number",
  number: "a number",
  boolean: "true or false",
  array: "a list",
  object: "a mapping",
};

/** Compose v2 drops the repeats in these lists before it looks at the schema. */
const MAY_REPEAT =
  /^\/(networks\/[^/]+\/labels|services\/[^/]+\/(annotations|cap_add|cap_drop|dns|dns_opt|dns_search|environment|expose|(deploy\/)?labels|links|networks\/[^/]+\/\w+|ports|profiles|sysctls|tmpfs|volumes))$/;

function placeOf(data: unknown, pointer: string): Place {
  const place: (string | number)[] = [];
  for (const step of pointer.split("/").slice(1)) {
    const key = step.replaceAll("~1", "/").replaceAll("~0", "~");
    place.push(Array.isArray(valueAt(data, place)) ? Number(key) : key);
  }
  return place;
}

function wrongType(value: unknown, errors: readonly ErrorObject[]): string {
  const types = new Set(errors.flatMap(({ params }) => params.type as string | string[]));
  const wanted = Object.keys(TYPES).filter((type) => types.has(type));
  const must = `must be ${wanted.map((type) => TYPES[type]).join(", or ")}.`;
  if (value === null) return `has no value, and ${must} Give it one, or remove it.`;
  if (types.has("string") && typeof value !== "object") return `${must} Put it in quotes.`;
  if (types.has("string") && !Array.isArray(value)) return `${must} If it is text with ": " in it, put it in quotes.`;
  if (types.has("array")) return `${must} Start each item with "- ".`;
  if (types.has("object")) return `${must} Write each entry as "key: value".`;
  return typeof value === "string" ? `${must} Write it out, with no quotes and no variable.` : `${must} Change it.`;
}

function unknownKey(key: string, { parentSchema }: ErrorObject, version: Version): string {
  const known = Object.keys(mappingOf(parentSchema?.properties));
  if (known.length === 0) return 'must be named with letters, digits, "_", "." and "-".';
  if (version === "v1") return "is not a key that v1 has. Remove it.";
  const near = nearest(key, known);
  const advice = near ? `Did you mean "${near}"?` : "Check its indentation, or remove it.";
  return `is not a key that the server's Compose (2.26) has here. ${advice}`;
}

function explain(error: ErrorObject, place: Place, version: Version, report: Report): void {
  const { keyword, params } = error;
  if (keyword === "additionalProperties") {
    const key = String(params.additionalProperty);
    report([...place, key], unknownKey(key, error, version));
  } else if (keyword === "required") {
    report([...place, String(params.missingProperty)], "is required. Add it.");
  } else if (keyword === "enum") {
    report(place, `must be one of: ${(params.allowedValues as string[]).join(", ")}.`);
  } else if (keyword === "uniqueItems") {
    const [first, second] = [Number(params.i), Number(params.j)].sort((a, b) => a - b) as [number, number];
    const isLeft = version === "v2" && MAY_REPEAT.test(error.instancePath);
    if (!isLeft) report([...place, second], `repeats item [${first}]. Keep one.`);
  } else if (keyword === "minimum" || keyword === "maximum") {
    report(place, `must be ${keyword === "minimum" ? "at least" : "at most"} ${String(params.limit)}.`);
  } else {
    report(place, "is not a value that Compose takes here. Look the key up in Compose's file reference.");
  }
}

/** @param compose With its variables filled in, as Compose checks it. */
export function checkSchema(compose: Mapping, version: Version, report: Report): void {
  const validate = validatorOf(version);
  if (validate(compose)) return;
  const byPointer = new Map<string, ErrorObject[]>();
  const outer = new Set<string>();
  for (const error of validate.errors ?? []) {
    const { instancePath: pointer } = error;
    const errors = byPointer.get(pointer) ?? [];
    byPointer.set(pointer, errors);
    errors.push(error);
    for (const { index } of pointer.matchAll(/\//g)) outer.add(pointer.slice(0, index));
  }
  validate.errors = null;

  for (const [pointer, errors] of byPointer) {
    const place = placeOf(compose, pointer);
    const value = valueAt(compose, place);
    if (isUnknown(value)) continue;
    // Where a key has several forms, each that the user did not choose complains of the type.
    const types = errors.filter(({ keyword }) => keyword === "type");
    const others = errors.filter(({ keyword }) => !["type", "oneOf", "anyOf"].includes(keyword));
    const isInChosenForm =
      outer.has(pointer) || others.some(({ keyword }) => keyword !== "enum" || typeof value === "string");
    if (isInChosenForm || types.length === 0) for (const error of others) explain(error, place, version, report);
    else report(place, wrongType(value, types));
  }
}
