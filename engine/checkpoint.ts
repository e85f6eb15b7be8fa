/* A stack's stored state, as `pulumi stack export` gives it. */
import { isMapping, mapValues } from "../core/data";

export interface StoredResource {
  urn: string;
  type: string;
  id?: string;
  custom?: boolean;
  parent?: string;
  inputs?: Record<string, unknown>;
  outputs?: Record<string, unknown>;
  dependencies?: string[];
  propertyDependencies?: Record<string, string[] | null>;
  protect?: boolean;
  /** It has been deleted, and the next `up` creates it again. */
  pendingReplacement?: boolean;
}

export interface Checkpoint {
  version?: number;
  deployment: { resources?: StoredResource[]; pending_operations?: { resource?: { urn?: string } }[] };
}

/** What a stack holds. A secret that is still encrypted is undefined. */
export interface StackContents {
  resources: StoredResource[];
  /** The URNs that an engine was changing when it died. */
  pending: string[];
}

/** The key by which the engine marks an object as the wrapper of a secret. */
export const SECRET_SIGNATURE = "4dabf18193072939515e22adb298388d";

export const nameOf = (urn: string): string => urn.split("::").slice(3).join("::");
/** The types of a resource's parents and then its own. */
export const typesOf = (urn: string): string[] => (urn.split("::")[2] ?? "").split("$");
export const typeOf = (urn: string): string => `${typesOf(urn).at(-1)}`;

/** The value with each secret in the place of its wrapper. */
export function withoutWrappers(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutWrappers);
  if (!isMapping(value)) return value;
  if (!(SECRET_SIGNATURE in value)) return mapValues(value, withoutWrappers);
  // An export has the first form and the SDK's mocks the second. One that is still encrypted has neither.
  return withoutWrappers(typeof value.plaintext === "string" ? JSON.parse(value.plaintext) : value.value);
}

export function contentsOf({ deployment }: Checkpoint): StackContents {
  return {
    resources: withoutWrappers(deployment.resources ?? []) as StoredResource[],
    pending: (deployment.pending_operations ?? []).map(({ resource }) => `${resource?.urn}`),
  };
}
