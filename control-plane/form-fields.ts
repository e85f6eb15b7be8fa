import { allKeys, jsonSchemaOf } from "../spec/walk";
import type { FieldSpec } from "./views";

const KINDS: Record<string, FieldSpec["kind"]> = { integer: "number", boolean: "checkbox" };

/** The fields of the page's form: required ones first, checkboxes last. The build puts them into the page's script. */
export function formFields(): FieldSpec[] {
  const fields = allKeys().flatMap(({ path, key }): FieldSpec[] => {
    if (!key.form) return [];
    const { type, enum: choices, default: preset = "" } = jsonSchemaOf(key);
    const options = choices && [...new Set([preset, ...choices].map(String))];
    return [{ path, kind: KINDS[`${type}`], options, isRequired: key.required ? true : undefined, ...key.form }];
  });
  const rank = ({ isRequired, kind }: FieldSpec): number => (isRequired ? 0 : kind === "checkbox" ? 2 : 1);
  return fields.sort((a, b) => rank(a) - rank(b));
}
