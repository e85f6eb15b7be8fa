import * as pulumi from "@pulumi/pulumi";
import { InputError } from "../core/errors";
import { keyPairFromSeed } from "../core/key-pair";
import type { TenantInput } from "../spec/parse";

type Override<Base, Changes> = Omit<Base, keyof Changes> & Changes;
type ServerInput = NonNullable<TenantInput["servers"]>[number];
type Late = pulumi.Input<string>;

/** A tenant's spec. Secrets and keys may be Outputs; all else decides which resources there are, so it must be plain. */
export type TenantArgs = Override<
  TenantInput,
  {
    authorizedKey?: pulumi.Input<string | Late[]>;
    serverSecret?: Late;
    registryPassword?: Late;
    app?: Override<NonNullable<TenantInput["app"]>, { secretEnv?: Record<string, Late> }>;
    tls?: Override<NonNullable<TenantInput["tls"]>, { cloudflareToken?: Late }>;
    servers?: Override<
      ServerInput,
      { ssh?: Override<NonNullable<ServerInput["ssh"]>, { password?: Late; privateKey?: Late }> }
    >[];
  }
>;

const PLACEHOLDER_KEY = keyPairFromSeed(Buffer.alloc(32));
export const PLACEHOLDER_PUBLIC_KEY = PLACEHOLDER_KEY.publicKey;

const PLACEHOLDERS: [path: RegExp, value: string][] = [
  [/^authorized_?key(\.\d+)?$/i, PLACEHOLDER_KEY.publicKey],
  [/^servers\.\d+\.ssh\.private_?key$/i, PLACEHOLDER_KEY.privateKey],
  [
    /^(server_?secret|registry_?password|tls\.cloudflare_?token|app\.secret_?env\..+|servers\.\d+\.ssh\.password)$/i,
    "placeholder-for-a-value-that-comes-later",
  ],
];

/** The arguments with a valid placeholder for each value that is not known yet. */
export function withPlaceholders(value: unknown, path: string[] = []): unknown {
  if (pulumi.Output.isInstance(value) || value instanceof Promise) {
    const placeholder = PLACEHOLDERS.find(([pattern]) => pattern.test(path.join(".")));
    if (placeholder) return placeholder[1];
    throw InputError.at(
      path.join(".") || "tenant",
      "Give a plain value. Only secrets and keys may be Outputs or promises.",
    );
  }
  if (Array.isArray(value)) return value.map((item, index) => withPlaceholders(item, [...path, `${index}`]));
  if (value === null || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withPlaceholders(item, [...path, key])]));
}
