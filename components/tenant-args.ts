import * as pulumi from "@pulumi/pulumi";
import { InputError } from "../core/errors";
import { keyPairFromSeed } from "../core/key-pair";
import type { InputOf } from "../spec/key";
import type { TENANT } from "../spec/schema";
import { allKeys } from "../spec/walk";

/** A tenant's spec. Secrets and keys may be Outputs; all else decides which resources there are, so it must be plain. */
export interface TenantArgs extends Omit<InputOf<typeof TENANT, pulumi.Input<string>>, "authorizedKey"> {
  /** The operator's public keys, as in `TenantInput`. */
  authorizedKey?: pulumi.Input<string | pulumi.Input<string>[]>;
}

const PLACEHOLDER_KEY = keyPairFromSeed(Buffer.alloc(32));
export const PLACEHOLDER_PUBLIC_KEY = PLACEHOLDER_KEY.publicKey;

/** Matches a secret's path in either spelling, as `withPlaceholders` writes it: `servers.0.ssh.private_key`. */
function patternOf(path: string, isMapping = false): RegExp {
  const pattern = path.replaceAll("[]", ".\\d+").replaceAll(".", "\\.").replace(/[A-Z]/g, "_?$&");
  return new RegExp(`^${pattern}${isMapping ? "\\..+" : ""}$`, "i");
}

const SECRET_PATHS = allKeys().flatMap(({ path, key }) => (key.secret ? patternOf(path, key.freeForm) : []));

function placeholderAt(path: string): string | undefined {
  if (/^authorized_?key(\.\d+)?$/i.test(path)) return PLACEHOLDER_KEY.publicKey;
  if (/^servers\.\d+\.ssh\.private_?key$/i.test(path)) return PLACEHOLDER_KEY.privateKey;
  return SECRET_PATHS.some((pattern) => pattern.test(path)) ? "placeholder-for-a-value-that-comes-later" : undefined;
}

/** The arguments with a valid placeholder for each value that is not known yet. */
export function withPlaceholders(value: unknown, path: string[] = []): unknown {
  if (pulumi.Output.isInstance(value) || value instanceof Promise) {
    const placeholder = placeholderAt(path.join("."));
    if (placeholder) return placeholder;
    throw InputError.at(
      path.join(".") || "tenant",
      "Give a plain value. Only secrets and keys may be Outputs or promises.",
    );
  }
  if (Array.isArray(value)) return value.map((item, index) => withPlaceholders(item, [...path, `${index}`]));
  if (value === null || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withPlaceholders(item, [...path, key])]));
}
