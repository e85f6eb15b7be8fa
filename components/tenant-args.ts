import * as pulumi from "@pulumi/pulumi";
import { camelCase, pathTo } from "../core/data";
import { InputError } from "../core/errors";
import type { InputOf, Key } from "../spec/key";
import { PLACEHOLDER, PLACEHOLDER_KEY, secretPlaceholder } from "../spec/placeholders";
import { SSH, TENANT } from "../spec/schema";

/**
 * A tenant's spec. Secrets, keys, `app.image`, the values of `app.env` and `ssh.host` may be Outputs. All else decides
 * which resources there are, so it must be plain.
 */
export interface TenantArgs extends Omit<InputOf<typeof TENANT, pulumi.Input<string>>, "authorizedKey"> {
  /** The operator's public keys, as in `TenantInput`. */
  authorizedKey?: pulumi.Input<string | pulumi.Input<string>[]>;
}

/** The same, where a base file may give the keys that are required. */
export type ExtendingTenantArgs = Partial<TenantArgs> & { extends: string };

export const PLACEHOLDER_PUBLIC_KEY = PLACEHOLDER_KEY.publicKey;

/** An argument that is an Output or a promise. */
export interface LateValue {
  key: Key;
  path: string;
  value: pulumi.Output<unknown>;
  /** A valid value for the key, to parse the spec with until this one is known. */
  placeholder: string;
}

function placeholderFor(key: Key, path: string): string | undefined {
  if (key === TENANT.authorizedKey) return PLACEHOLDER_KEY.publicKey;
  // No two servers may have the same host.
  if (key === SSH.host) return `server-${/\d+/.exec(path)?.[0]}.placeholder.invalid`;
  if (key.freeForm) return undefined;
  return key.secret ? secretPlaceholder(path) : key.mayBeOutput && PLACEHOLDER;
}

/**
 * A copy of the arguments with each Output or promise replaced.
 * @throws InputError for one at a key that must be plain.
 */
export function mapLate(args: unknown, replace: (late: LateValue) => unknown): unknown {
  const walk = (value: unknown, key: Key, path: string): unknown => {
    if (pulumi.Output.isInstance(value) || value instanceof Promise) {
      const placeholder = placeholderFor(key, path);
      if (placeholder) return replace({ key, path, value: pulumi.output<unknown>(value), placeholder });
      const allowed = "secrets, keys, app.image, the values of app.env and ssh.host";
      throw InputError.at(path || "tenant", `Give a plain value. Only ${allowed} may be Outputs or promises.`);
    }
    if (Array.isArray(value)) {
      return value.map((item, index) => walk(item, key.items ? { keys: key.items } : key, `${path}[${index}]`));
    }
    if (value === null || typeof value !== "object" || value instanceof Date) return value;
    const ofEachValue: Key = key.freeForm ? { secret: key.secret, mayBeOutput: key.mayBeOutput } : {};
    const entries = Object.entries(value).map(([spelling, item]) => {
      const name = key.keys ? camelCase(spelling) : spelling;
      return [spelling, walk(item, key.keys?.[name] ?? ofEachValue, pathTo(path, name))];
    });
    return Object.fromEntries(entries);
  };
  return walk(args, { keys: TENANT }, "");
}
