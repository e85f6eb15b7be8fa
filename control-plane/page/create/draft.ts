/** The form's fields, each under the path that the API gives in a problem with it. */
export interface FieldSpec {
  path: string;
  label: string;
  hint?: string;
  placeholder?: string;
  /** The first is the spec's default. */
  options?: string[];
  kind?: "lines" | "number" | "date" | "checkbox";
  isRequired?: boolean;
}

export interface Draft {
  values: Record<string, string>;
  servers: number;
}

export const TENANT_FIELDS: FieldSpec[] = [
  { path: "name", label: "Name", isRequired: true },
  { path: "baseDomain", label: "Base domain", hint: "At or below one of your Cloudflare zones.", isRequired: true },
  { path: "slug", label: "Slug", placeholder: "Made from the name", hint: "The tenant is served at SLUG.BASE." },
  {
    path: "tier",
    label: "Tier",
    options: ["standard", "solo", "pro"],
    hint: "A tag. The servers below decide the cost.",
  },
  {
    path: "authorizedKey",
    label: "SSH public keys",
    kind: "lines",
    placeholder: "The service's HIVEFORGE_AUTHORIZED_KEY",
  },
];

export const APP_FIELDS: FieldSpec[] = [
  { path: "app.image", label: "Container image", placeholder: "CTFd" },
  { path: "app.port", label: "Port", kind: "number", hint: "Where that image listens." },
];

export const LIFETIME_FIELDS: FieldSpec[] = [
  {
    path: "expiresAt",
    label: "Expires on",
    kind: "date",
    hint: "It is backed up and torn down at the start of that day, in UTC.",
  },
  { path: "protect", label: "Protect it from being destroyed", kind: "checkbox" },
];

export const serverFields = (index: number): FieldSpec[] => [
  { path: `servers[${index}].role`, label: "Role", options: ["all-in-one", "app", "edge", "registry", "vpn"] },
  { path: `servers[${index}].label`, label: "Label", placeholder: "The role" },
  { path: `servers[${index}].cloud`, label: "Cloud", options: ["linode", "hetzner"] },
  { path: `servers[${index}].region`, label: "Region", placeholder: "Default" },
  { path: `servers[${index}].plan`, label: "Plan", placeholder: "Default" },
];

export function fieldsOf({ servers }: Draft): FieldSpec[] {
  const ofServers = Array.from({ length: servers }, (_, index) => serverFields(index)).flat();
  return [...TENANT_FIELDS, ...ofServers, ...APP_FIELDS, ...LIFETIME_FIELDS];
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
