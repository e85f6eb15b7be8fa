// Describes every key of the spec: the compiled spec/schema.ts gives the rules, and the comments in its source the words.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const ts = require("typescript");
const { CLOUDS } = require("../../dist/clouds/index.js");
const { CLOUD_FACTS, CLOUD_NAMES, PLACEMENT_KEYS } = require("../../dist/spec/clouds.js");
const { Reader } = require("../../dist/spec/reader.js");
const tables = require("../../dist/spec/schema.js");
const { jsonSchemaOf, schemaOf } = require("../../dist/spec/walk.js");

const source = readFileSync(new URL("../../spec/schema.ts", import.meta.url), "utf8");
const { statements } = ts.createSourceFile("schema.ts", source, ts.ScriptTarget.Latest, true);

/** The comment above each entry of each table. */
const comments = new Map(
  statements
    .flatMap((statement) => statement.declarationList?.declarations ?? [])
    .filter(({ name }) => name.text in tables)
    .flatMap(({ name: table, initializer }) =>
      initializer.expression.properties.map(({ name, jsDoc }) => [tables[table.text][name.text], jsDoc?.at(-1)]),
    ),
);

const oneLine = (comment) => ts.getTextOfJSDocComment(comment)?.replace(/\s+/g, " ").trim();

/** A JSON Schema, except that a mapping has `keys`. */
function typeOf(key, path) {
  if (key.items) return { type: "array", items: typeOf({ keys: key.items }, path) };
  return key.keys ? { type: "object", keys: keysOf(key.keys, `${path}.`) } : jsonSchemaOf(key);
}

function defaultInWords(key) {
  const name = PLACEMENT_KEYS.find((each) => tables.SERVER[each] === key);
  if (name) return CLOUD_NAMES.map((cloud) => `"${CLOUD_FACTS[cloud][name]}" on ${CLOUDS[cloud].title}`).join(", ");
  return oneLine(comments.get(key).tags?.find((tag) => tag.tagName.text === "default")?.comment);
}

function keyOf(key, path) {
  const description = oneLine(comments.get(key)?.comment);
  if (!description) throw new Error(`${path} has no comment in spec/schema.ts.`);
  const told = defaultInWords(key);
  const { default: fixed, ...type } = typeOf(key, path);
  if (fixed !== undefined && told !== JSON.stringify(fixed)) {
    throw new Error(`${path} defaults to ${JSON.stringify(fixed)}, but the @default in its comment is ${told}.`);
  }
  // YAML reads a bare 12345678 as a number, which the parser takes for its text.
  const accepts = (number) => new Reader(".", {}).read(schemaOf(key), number, path);
  const takesDigits = type.type === "string" && [12345678, 1234567890123456].some(accepts);
  return {
    path,
    description,
    required: Boolean(key.required),
    told,
    fixed,
    type,
    takesDigits,
    secret: Boolean(key.secret),
  };
}

function keysOf(table, prefix) {
  return Object.fromEntries(Object.entries(table).map(([name, key]) => [name, keyOf(key, prefix + name)]));
}

export const TENANT_KEYS = keysOf(tables.TENANT, "");
