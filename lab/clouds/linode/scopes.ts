import { ApiError, type Call } from "../api";

/** What the manual asks for: the first three for a tenant, and the last for `bake`. */
const DOCUMENTED = ["linodes:read_write", "firewall:read_write", "events:read_only", "images:read_write"];

/** The first that matches a path names its scope. The catalog and the profile have none. */
const AREAS: [RegExp, string][] = [
  [/^\/(linode\/instances|placement)/, "linodes"],
  [/^\/networking\/firewalls/, "firewall"],
  [/^\/account\/events/, "events"],
  [/^\/account/, "account"],
  [/^\/images/, "images"],
  [/^\/volumes/, "volumes"],
];

/** These answer without a token, so they prove nothing about one. */
const PUBLIC = /^\/(regions|linode\/types|images)(\/|$)/;

/** `TOKEN.a+b` has those scopes alone, and `TOKEN.*` has all. Undefined if the call has no token of this account. */
export function scopesOf(call: Call, token: string): string[] | undefined {
  if (call.token === token) return DOCUMENTED;
  return call.token?.startsWith(`${token}.`) ? call.token.slice(token.length + 1).split("+") : undefined;
}

/** A token is held to a path's scope even where none would have been needed, which is the strictest reading of the API. */
export function authorize(call: Call, token: string): void {
  const scopes = scopesOf(call, token);
  if (!scopes) {
    if (call.method === "GET" && PUBLIC.test(call.path)) return;
    throw new ApiError(401, "Invalid Token");
  }
  const area = AREAS.find(([pattern]) => pattern.test(call.path))?.[1];
  const enough = ["*", `${area}:read_write`, ...(call.method === "GET" ? [`${area}:read_only`] : [])];
  if (area && !scopes.some((scope) => enough.includes(scope))) {
    throw new ApiError(401, "Your OAuth token is not authorized to use this endpoint.");
  }
}
