import { messageOf } from "../core/errors";
import { AuditError } from "./errors";
import { type AuditFields, KEY_CHANGE } from "./records";
import type { Redactor } from "./redact";

const OUTPUT_TAIL_CHARACTERS = 16 * 1024;

/** An entry as it goes on record: plain JSON data, masked, with no more than the tail of its output. */
export function prepareEntry(fields: AuditFields, redactor: Redactor): AuditFields {
  const named = [fields.kind, fields.run ?? "", fields.actor ?? ""].every((value) => typeof value === "string");
  if (!named || !fields.kind) {
    throw new AuditError("bad-entry", "An audit entry needs a kind, and its kind, run and actor must be text.");
  }
  if (fields.kind === KEY_CHANGE)
    throw new AuditError("bad-entry", `The kind "${KEY_CHANGE}" is the log's own. Use another.`);
  let entry: AuditFields;
  try {
    entry = redactor.value(fields);
  } catch (cause) {
    throw new AuditError("bad-entry", `A "${fields.kind}" audit entry is not JSON: ${messageOf(cause)}`, { cause });
  }
  // Cut after masking: half a secret would no longer be recognised.
  if (typeof entry.output === "string" && entry.output.length > OUTPUT_TAIL_CHARACTERS) {
    entry.output = `…${entry.output.slice(1 - OUTPUT_TAIL_CHARACTERS).replace(/^[\udc00-\udfff]/, "")}`;
  }
  return entry;
}
