import { isAbsent } from "../core/data";
import { text } from "./fields";
import type { Reader } from "./reader";
import { isKeyText, publicKeysIn } from "./ssh-keys";

const PATH = "authorizedKey";
const MAX_ENTRIES = 100;

/** The operator's public keys, from key text, a path, a list of either, or else the environment. */
export function readAuthorizedKeys(input: unknown, reader: Reader, isOptional: boolean): string[] {
  const schema = text.transform((value) =>
    isKeyText(value) ? publicKeysIn(value) : reader.readFile(value, publicKeysIn),
  );
  const problemsBefore = reader.problems.length;
  const entries = Array.isArray(input) ? reader.items(input, PATH, MAX_ENTRIES) : [[input, PATH] as const];
  const given = entries.filter(([value]) => !isAbsent(value) && !(typeof value === "string" && value.trim() === ""));
  const keys =
    given.length > 0
      ? given.flatMap(([value, path]) => reader.read(schema, value, path) ?? [])
      : (reader.readVariable({ schema }, "HIVEFORGE_AUTHORIZED_KEY", PATH) ?? []);
  if (keys.length === 0 && !isOptional && reader.problems.length === problemsBefore) {
    const advice = "Give your SSH public key or its path (~/.ssh/id_ed25519.pub), here or with --authorized-key.";
    reader.report(PATH, `is required. ${advice}`);
  }
  // One key under two comments is still one key.
  return [...new Map(keys.map((key) => [key.split(" ")[1], key])).values()];
}
