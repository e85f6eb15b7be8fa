import type { FieldSpec } from "../../views";

/** What `formFields` makes of spec/schema.ts. The build defines it. */
declare const FORM_FIELDS: FieldSpec[];

export interface Draft {
  values: Record<string, string>;
  servers: number;
}

export const fieldsIn = (name: FieldSpec["group"]): FieldSpec[] => FORM_FIELDS.filter(({ group }) => group === name);

export const serverFields = (index: number): FieldSpec[] =>
  fieldsIn("Server").map((field) => ({ ...field, path: field.path.replace("[]", `[${index}]`) }));

export function fieldsOf({ servers }: Draft): FieldSpec[] {
  const ofServers = Array.from({ length: servers }, (_, index) => serverFields(index)).flat();
  return [...fieldsIn("Tenant"), ...ofServers, ...fieldsIn("App"), ...fieldsIn("Lifetime")];
}

/** The field that a problem is with, or with a part of. */
export function fieldAt(fields: FieldSpec[], problemPath: string): FieldSpec | undefined {
  return fields.find(({ path }) => problemPath === path || problemPath.startsWith(`${path}[`));
}

export function withoutServer({ values, servers }: Draft, removed: number): Draft {
  const entries = Object.entries(values).flatMap(([path, value]) => {
    const index = Number(/^servers\[(\d+)/.exec(path)?.[1] ?? -1);
    return index === removed ? [] : [[index > removed ? path.replace(/\d+/, `${index - 1}`) : path, value] as const];
  });
  return { values: Object.fromEntries(entries), servers: servers - 1 };
}

/** An empty field is left out. Whether the rest is good is for the service to say. */
export function specOf(draft: Draft): object {
  const spec: Record<string, unknown> = {};
  for (const { path, kind, options } of fieldsOf(draft)) {
    const text = draft.values[path]?.trim() || options?.[0];
    if (!text) continue;
    const keys = path.match(/\w+/g) ?? [];
    let parent = spec;
    for (const key of keys.slice(0, -1)) parent = (parent[key] ??= key === "servers" ? [] : {}) as typeof spec;
    parent[`${keys.at(-1)}`] = kind === "checkbox" || (kind === "number" && /^\d+$/.test(text) ? Number(text) : text);
  }
  return spec;
}
