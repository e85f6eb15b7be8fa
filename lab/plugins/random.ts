/** Stands in for the `random` provider. */
import { randomBytes, randomInt } from "node:crypto";
import { z } from "zod";
import { serveProvider } from "./protocol/provider";
import { resourceType } from "./protocol/types";

const keepers = z.record(z.string(), z.coerce.string()).optional();
const length = z.int().min(1);
const minimum = z.int().min(0).default(0);
const allowed = z.boolean().default(true);
const always = (): boolean => true;

function pick(characters: string, count: number): string[] {
  return Array.from({ length: count }, () => characters.charAt(randomInt(characters.length)));
}

const defaulted = z.strictObject({
  lower: allowed,
  upper: allowed,
  numeric: allowed,
  special: allowed,
  minLower: minimum,
  minUpper: minimum,
  minNumeric: minimum,
  minSpecial: minimum,
});

const password = resourceType({
  inputs: defaulted
    .extend({ length, keepers, overrideSpecial: z.string().optional() })
    .refine(
      (it) => it.minLower + it.minUpper + it.minNumeric + it.minSpecial <= it.length,
      "length must be at least the sum of the minimums",
    )
    .refine(
      (it) => it.lower || it.upper || it.numeric || it.special,
      "one of lower, upper, numeric and special must be true",
    ),
  implied: defaulted.parse({}),
  replaces: always,
  computed: ["result"],
  secrets: ["result"],
  async create(inputs) {
    const kinds = [
      { on: inputs.lower, least: inputs.minLower, characters: "abcdefghijklmnopqrstuvwxyz" },
      { on: inputs.upper, least: inputs.minUpper, characters: "ABCDEFGHIJKLMNOPQRSTUVWXYZ" },
      { on: inputs.numeric, least: inputs.minNumeric, characters: "0123456789" },
      { on: inputs.special, least: inputs.minSpecial, characters: inputs.overrideSpecial || "!@#$%&*()-_=+[]{}<>:?" },
    ];
    const required = kinds.flatMap(({ characters, least }) => pick(characters, least));
    const result = pick(
      kinds.map(({ on, characters }) => (on ? characters : "")).join(""),
      inputs.length - required.length,
    );
    for (const character of required) result.splice(randomInt(result.length + 1), 0, character);
    return { id: "none", outputs: { result: result.join("") } };
  },
});

const bytes = resourceType({
  inputs: z.strictObject({ length, keepers }),
  replaces: always,
  computed: ["base64", "hex"],
  secrets: ["base64", "hex"],
  async create(inputs) {
    const value = randomBytes(inputs.length);
    const base64 = value.toString("base64");
    // As in the original, the id is the value, and a stack never encrypts an id.
    return { id: base64, outputs: { base64, hex: value.toString("hex") } };
  },
});

const id = resourceType({
  inputs: z.strictObject({ byteLength: length, keepers, prefix: z.string().optional() }),
  replaces: always,
  computed: ["b64Std", "b64Url", "dec", "hex"],
  async create({ byteLength, prefix = "" }) {
    const value = randomBytes(byteLength);
    const outputs = {
      b64Std: prefix + value.toString("base64"),
      b64Url: prefix + value.toString("base64url"),
      dec: prefix + BigInt(`0x${value.toString("hex")}`).toString(),
      hex: prefix + value.toString("hex"),
    };
    return { id: value.toString("base64url"), outputs };
  },
});

serveProvider({
  resources: {
    "random:index/randomPassword:RandomPassword": password,
    "random:index/randomBytes:RandomBytes": bytes,
    "random:index/randomId:RandomId": id,
  },
});
