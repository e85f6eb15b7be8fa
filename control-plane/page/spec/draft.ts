/** What has been typed into the form of a spec, and the spec that it makes. */
import type { FieldSpec, Problem } from "../../views";
import { BAD_DATE, BAD_DATE_ADVICE } from "../parts/field";

/** What `formFields` makes of spec/schema.ts. The build defines it. */
declare const FORM_FIELDS: FieldSpec[];

export type Spec = Record<string, unknown>;

export interface Draft {
  /** The spec that is being edited. Whatever has no entry in `values` stays as it is here. */
  start: Spec;
  /** By each field's `key`. */
  values: Record<string, string>;
  /** A number for each row, which it keeps when another is removed. Those of `start` have their index there. */
  servers: number[];
  nextServer: number;
}

export interface DraftField extends FieldSpec {
  /** Its path, but with its row's number in place of the row's position. */
  key: string;
}

export function draftOf(start: Spec = {}): Draft {
  const servers = Array.isArray(start.servers) ? start.servers.map((_, index) => index) : [0];
  return { start, values: {}, servers, nextServer: servers.length };
}

export const fieldsIn = (name: FieldSpec["group"]): DraftField[] =>
  FORM_FIELDS.filter(({ group }) => group === name).map((field) => ({ ...field, key: field.path }));

export const serverFields = (row: number, index: number): DraftField[] =>
  fieldsIn("Server").map(({ path, ...field }) => ({
    ...field,
    path: path.replace("[]", `[${index}]`),
    key: path.replace("[]", `[${row}]`),
  }));

export function fieldsOf({ servers }: Draft): DraftField[] {
  return [...fieldsIn("Tenant"), ...servers.flatMap(serverFields), ...fieldsIn("App"), ...fieldsIn("Lifetime")];
}

/** The field that a problem is with, or with a part of. */
export function fieldAt(fields: FieldSpec[], problemPath: string): FieldSpec | undefined {
  return fields.find(({ path }) => problemPath === path || problemPath.startsWith(`${path}[`));
}

/** Problems that were found when the rows were `before`, at the places that their servers have now. */
export function movedProblems(problems: Problem[], before: number[], { servers }: Draft): Problem[] {
  return problems.flatMap(({ path, message }) => {
    const row = before[Number(/^servers\[(\d+)]/.exec(path)?.[1])];
    if (row === undefined) return { path, message };
    return servers.includes(row) ? { path: path.replace(/\d+/, `${servers.indexOf(row)}`), message } : [];
  });
}

const keysOf = (path: string): string[] => path.match(/\w+/g) ?? [];

export function valueOf({ start, values }: Draft, { key, kind }: DraftField): string {
  const value = values[key] ?? keysOf(key).reduce<unknown>((parent, name) => (parent as Spec)?.[name], start);
  if (values[key] !== undefined || !value) return `${value || ""}`;
  return Array.isArray(value) ? value.join("\n") : kind === "date" ? `${value}`.slice(0, 10) : `${value}`;
}

/** The problems that the service could not put as well. */
export function dateProblems(draft: Draft): Problem[] {
  const bad = fieldsOf(draft).filter((field) => field.kind === "date" && valueOf(draft, field) === BAD_DATE);
  return bad.map(({ path }) => ({ path, message: BAD_DATE_ADVICE }));
}

/** An empty field is left out. Whether the rest is good is for the service to say. */
export function specOf(draft: Draft): Spec {
  const spec = structuredClone(draft.start);
  const had = (spec.servers ?? []) as Spec[];
  spec.servers = draft.servers.map((row) => had[row] ?? { role: fieldsIn("Server")[0]?.options?.[0] });
  const untouched = { ...draft, values: {} };
  for (const field of fieldsOf(draft)) {
    const text = valueOf(draft, field).trim();
    if (text === valueOf(untouched, field).trim()) continue;
    const keys = keysOf(field.path);
    const parent = keys.slice(0, -1).reduce((outer, key) => (outer[key] ??= {}) as Spec, spec);
    const isNumber = field.kind === "number" && /^\d+$/.test(text);
    if (text) parent[`${keys.at(-1)}`] = field.kind === "checkbox" || (isNumber ? Number(text) : text);
    else Reflect.deleteProperty(parent, `${keys.at(-1)}`);
  }
  const { servers, ...rest } = spec;
  return "servers" in draft.start ? spec : { ...rest, servers };
}
