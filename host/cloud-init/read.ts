/** Checks an overlay's form. Every message is worded here or in schema.ts, and none by the schema library. */
import type { z } from "zod";
import { pathTo } from "../../core/data";
import type { Problem } from "../../core/errors";
import { nearest } from "../../spec/reader";
import type { CloudConfig } from "./merge";
import { adviceFor, withoutWhatTheBaseDoes } from "./other-keys";
import { type Overlay, overlaySchema } from "./schema";

const KINDS: Record<string, string> = {
  string: "text",
  int: "a whole number",
  number: "a whole number",
  boolean: "true or false",
  array: 'a list, with "- " before each item',
  object: 'a mapping, with "key: value" on each line',
  record: 'a mapping, with "name: value" on each line',
};

/** For each issue to which the schema gives no message of its own. */
function inOwnWords(issue: z.core.$ZodRawIssue): string {
  if (issue.code === "unrecognized_keys") return Object.keys((issue.inst as z.ZodObject).shape).join(", ");
  if (issue.input === undefined) return "This key is required. Add it.";
  if (issue.code === "invalid_value") return `Use one of: ${issue.values.join(", ")}.`;
  if (issue.code === "invalid_type" && KINDS[issue.expected]) return `Give this as ${KINDS[issue.expected]}.`;
  return "cloud-init cannot use this value. Compare it with the example in cloud-init's reference of its modules.";
}

function problemsOf(issue: z.core.$ZodIssue): Problem[] {
  const path = issue.path.reduce<string>(
    (parent, key) => (typeof key === "number" ? `${parent}[${key}]` : pathTo(parent, String(key))),
    "",
  );
  if (issue.code !== "unrecognized_keys") return [{ path, message: issue.message }];
  const known = issue.message;
  return issue.keys.map((key) => {
    const near = nearest(key, known.split(", "));
    const unknown = `An overlay cannot set this key. ${near ? `Did you mean ${near}?` : `Remove it, or use one of: ${known}.`}`;
    return { path: pathTo(path, key), message: adviceFor(pathTo(path, key).replace(/\[\d+\]/g, "[]")) ?? unknown };
  });
}

/** The overlay in the forms that merge with the base, or else its problems, each by its path inside the overlay. */
export function readOverlay(given: CloudConfig): { overlay?: Overlay; problems: Problem[] } {
  const { data, error } = overlaySchema.safeParse(withoutWhatTheBaseDoes(given), { error: inOwnWords });
  return { overlay: data, problems: error?.issues.flatMap(problemsOf) ?? [] };
}
