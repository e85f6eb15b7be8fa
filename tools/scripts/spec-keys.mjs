// Describes every key of the spec. The zod schemas give the keys, their choices, ranges, patterns and fixed defaults;
// spec/input.ts gives the words, and the shapes of lists and sections, which the parser reads with code of its own.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const ts = require("typescript");
const { z } = require("zod");
const spec = (name) => require(`../../dist/spec/${name}.js`);

const reader = new (spec("reader").Reader)(".", {}, false);

/** The schemas of each mapping, by its path. */
const SHAPES = {
  "": spec("parse").TENANT,
  servers: spec("servers").SERVER,
  "servers.ssh": spec("ssh").sshKeys(reader),
  "servers.cloudInit": spec("servers").cloudInitKeys(reader),
  app: spec("app").appKeys(reader),
  tls: spec("tls").tlsKeys(reader),
  vpn: spec("vpn").VPN,
  "vpn.peers": spec("vpn").PEER,
};

const input = readFileSync(new URL("../../spec/input.ts", import.meta.url), "utf8");
const declarations = ts.createSourceFile("input.ts", input, ts.ScriptTarget.Latest, true).statements;
const interfaces = new Map(declarations.filter(ts.isInterfaceDeclaration).map((node) => [node.name.text, node]));

const oneLine = (comment) => ts.getTextOfJSDocComment(comment)?.replace(/\s+/g, " ").trim();

/** A TypeScript type as a JSON Schema, but that a mapping has `keys`. */
function typeOf(node, path) {
  if (ts.isParenthesizedTypeNode(node)) return typeOf(node.type, path);
  if (ts.isArrayTypeNode(node)) return { type: "array", items: typeOf(node.elementType, path) };
  if (ts.isUnionTypeNode(node)) return { anyOf: node.types.map((choice) => typeOf(choice, path)) };
  const name = node.typeName?.getText() ?? node.getText();
  const members = node.members ?? interfaces.get(name)?.members;
  if (members) return { type: "object", keys: keysOf(members, path) };
  if (name === "Record") return { type: "object", additionalProperties: typeOf(node.typeArguments[1], path) };
  if (name === "unknown") return {};
  if (["string", "number", "boolean"].includes(name)) return { type: name };
  throw new Error(`The type ${name} of ${path} has no JSON Schema. Add it to tools/scripts/spec-keys.mjs.`);
}

function keyOf(member, schema, path) {
  const comment = member.jsDoc?.at(-1);
  const description = oneLine(comment?.comment);
  if (!description) throw new Error(`${path} has no comment in spec/input.ts.`);
  const told = oneLine(comment.tags?.find((tag) => tag.tagName.text === "default")?.comment);
  const fixed = schema instanceof z.ZodDefault ? schema.parse(undefined) : undefined;
  if (fixed !== undefined && told !== JSON.stringify(fixed)) {
    throw new Error(`${path} defaults to ${JSON.stringify(fixed)}, but spec/input.ts says ${told}.`);
  }
  const { $schema, default: _, ...rules } = z.toJSONSchema(schema, { unrepresentable: "any" });
  const type = rules.type ? rules : { ...typeOf(member.type, path), ...rules };
  // YAML reads a bare 12345678 as a number, which the parser takes for its text.
  const takesDigits = type.type === "string" && [12345678, 1234567890123456].some((n) => reader.read(schema, n, path));
  return { path, description, required: !member.questionToken, told, fixed, type, takesDigits };
}

function keysOf(members, parent) {
  const shape = SHAPES[parent] ?? {};
  const names = members.map((member) => member.name.text);
  if (`${names.toSorted()}` !== `${Object.keys(shape).toSorted()}`) {
    throw new Error(`Under "${parent}", spec/input.ts has ${names} but the parser has ${Object.keys(shape)}.`);
  }
  const pathOf = (name) => (parent ? `${parent}.${name}` : name);
  return Object.fromEntries(names.map((name, index) => [name, keyOf(members[index], shape[name], pathOf(name))]));
}

export const TENANT_KEYS = keysOf(interfaces.get("TenantInput").members, "");
