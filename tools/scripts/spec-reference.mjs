// Writes tenant.schema.json and the tables of keys in docs/spec.md. With --check it only says which of them is stale.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { format, resolveConfig } from "prettier";
import { TENANT_KEYS } from "./spec-keys.mjs";

const forbidding = (...keys) => ({ properties: Object.fromEntries(keys.map((key) => [key, false])) });
const existingServer = forbidding("cloud", "region", "plan", "image");

/** The rules between a mapping's keys that a JSON Schema can say. `hiveforge validate` knows more. */
const RULES = {
  servers: { dependencies: { ssh: existingServer, node: existingServer } },
  "servers.ssh": { dependencies: { privateKey: forbidding("privateKeyPath") } },
  app: { dependencies: { compose: forbidding("image") } },
};

/** The keys that need others, which a base file could give. */
const WHOLE_TENANT = {
  properties: {
    app: {
      dependencies: {
        image: ["port"],
        port: { anyOf: [{ required: ["image"] }, { required: ["compose"] }] },
        service: ["compose"],
      },
    },
  },
};

const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** `pointer` is where the result will stand in the whole schema. */
function schemaOfType({ keys, items, ...type }, path, pointer) {
  if (items) return { ...type, items: schemaOfType(items, path, `${pointer}/items`) };
  if (!keys) return type;
  const properties = Object.entries(keys).map(([name, key]) => [
    name,
    schemaOfKey(key, `${pointer}/properties/${name}`),
  ]);
  const required = Object.keys(keys).filter((name) => keys[name].required);
  const spellings = (name) => [...new Set([name, snakeCase(name)])].map((spelling) => ({ required: [spelling] }));
  // As patterns, so that an editor accepts these spellings but does not offer them.
  const aliases = Object.keys(keys)
    .filter((name) => snakeCase(name) !== name)
    .map((name) => [`^${snakeCase(name)}$`, { $ref: `${pointer}/properties/${name}` }]);
  return {
    ...type,
    properties: Object.fromEntries(properties),
    ...(aliases.length > 0 && { patternProperties: Object.fromEntries(aliases) }),
    additionalProperties: false,
    ...(required.length > 0 && { allOf: required.map((name) => ({ anyOf: spellings(name) })) }),
    ...RULES[path],
  };
}

const oneKey = (name, rules) => ({
  type: "object",
  properties: { [name]: { type: "string", ...rules } },
  required: [name],
  additionalProperties: false,
});

const SECRET_REFERENCE = {
  anyOf: [
    ...["fromEnv", "from_env"].map((name) =>
      oneKey(name, { description: "The environment variable that holds the secret.", pattern: "^[A-Za-z_]\\w*$" }),
    ),
    ...["fromFile", "from_file"].map((name) => oneKey(name, { description: "The file that holds the secret." })),
  ],
};

function orReference(schema) {
  const either = (value) => ({ anyOf: [value, { $ref: "#/definitions/secretReference" }] });
  return schema.type === "object"
    ? { ...schema, additionalProperties: either(schema.additionalProperties) }
    : either(schema);
}

function schemaOfKey({ path, description, told, fixed, type, takesDigits, secret }, pointer) {
  const schema = { ...schemaOfType(type, path, pointer), ...(takesDigits && { type: ["string", "number"] }) };
  return {
    description: told && fixed === undefined ? `${description} Default: ${told}.` : description,
    ...(secret ? orReference(schema) : schema),
    default: fixed,
  };
}

function jsonSchema() {
  const { allOf, ...keys } = schemaOfType({ type: "object", keys: TENANT_KEYS }, "", "#/definitions/keys");
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    $comment:
      "Written by `npm run docs` from spec/. A base file or a tier's template, which has no name, is #/definitions/keys.",
    title: "A hiveforge tenant",
    type: "object",
    allOf: [
      { $ref: "#/definitions/keys" },
      { if: { required: ["extends"] }, else: { allOf: [...allOf, WHOLE_TENANT] } },
    ],
    definitions: { keys, secretReference: SECRET_REFERENCE },
  };
}

const NOUNS = { string: "text", number: "number", boolean: "boolean", object: "mapping", array: "list" };

function nameOfType(type) {
  if (type.enum) return type.enum.map((choice) => `\`${choice}\``).join(", ");
  if (type.type === "integer") return `${type.minimum} to ${type.maximum}`;
  return type.anyOf?.map(nameOfType).join(" or ") ?? NOUNS[type.type];
}

const keysUnder = (type) => type.keys ?? type.items?.keys;

/** The table of the mapping at `path`. */
function table(path) {
  const keys = path.split(".").reduce((above, name) => (name ? keysUnder(above[name].type) : above), TENANT_KEYS);
  const rows = Object.entries(keys).map(([name, { type, description, required, told, fixed, secret }]) => {
    const worded = told?.replace(/"([^"]+)"|(\$\w+)/g, "`$1$2`") ?? (required ? "required" : "");
    const ofSecrets = type.type === "object" ? "mapping of [secrets](#secrets)" : "[secret](#secrets)";
    return [
      `\`${name}\``,
      secret ? ofSecrets : nameOfType(type),
      fixed === undefined ? worded : `\`${fixed}\``,
      description,
    ];
  });
  const head = [path ? `Key under \`${path}\`` : "Key", "Type", "Default", "Meaning"];
  return [head, head.map(() => "-"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

const mappingsIn = (keys) =>
  Object.values(keys).flatMap(({ path, type }) => (keysUnder(type) ? [path, ...mappingsIn(keysUnder(type))] : []));

function withTables(page) {
  return ["", ...mappingsIn(TENANT_KEYS)].reduce((text, path) => {
    const [opening, closing] = [`<!-- npm run docs: ${path || "tenant"} -->`, "<!-- end -->"];
    const start = text.indexOf(opening);
    const end = text.indexOf(closing, start);
    if (start < 0 || end < 0) throw new Error(`docs/spec.md has no place for a table. Add: ${opening}${closing}`);
    return `${text.slice(0, start)}${opening}\n\n${table(path)}\n\n${text.slice(end)}`;
  }, page);
}

const OUTPUTS = { "tenant.schema.json": () => JSON.stringify(jsonSchema()), "docs/spec.md": withTables };

for (const [name, write] of Object.entries(OUTPUTS)) {
  const filepath = join(import.meta.dirname, "..", "..", name);
  const before = readFileSync(filepath, "utf8");
  const after = await format(write(before), { ...(await resolveConfig(filepath)), filepath });
  if (after === before) continue;
  if (process.argv.includes("--check")) {
    console.error(`${name} is stale. Run \`npm run docs\`.`);
    process.exitCode = 1;
  } else {
    writeFileSync(filepath, after);
  }
}
