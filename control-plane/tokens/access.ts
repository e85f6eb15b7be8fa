/**
 * The routes that a read-only token may GET. Any other is closed to it, so a new route shows it nothing until it is listed.
 * Logins are left out, and so are logs, which hold whatever an app prints, and previews, which would confirm a guessed secret.
 */
export const READABLE_ROUTES: ReadonlySet<string> = new Set([
  ...["/openapi.json", "/metrics", "/tokens/self", "/orders", "/rekey", "/rollouts", "/rollouts/:id", "/tenants"],
  "/audit/public.pem",
  "/spares",
  "/tenants/:slug",
  "/tenants/:slug/domains",
  ...["status", "events", "audit", "audit.jsonl", "operations", "operations/:id", "releases", "health", "backups"].map(
    (end) => `/tenants/:slug/${end}`,
  ),
]);

/** Why a read-only token may not use a route. */
export function refusalToRead(method: string, route: string): string | undefined {
  if (method !== "GET" && method !== "HEAD") return "This token is read-only. Use a full one for this.";
  return READABLE_ROUTES.has(route) ? undefined : "This token is read-only, and sees no secrets. Use a full one.";
}
