import type { Problem } from "../core/errors";

/**
 * Refuses an expiry that is new or changed and has passed, since a control plane would tear the tenant down at once.
 * @param stored The tenant's `expiresAt` so far. A new tenant has none.
 */
export function expiryProblems(stored: string | undefined, wanted: string | undefined, now = Date.now()): Problem[] {
  if (wanted === undefined || wanted === stored || Date.parse(wanted) > now) return [];
  const message = `${wanted} is in the past, so the tenant would be due for teardown at once. Give a later time, or remove the key.`;
  return [{ path: "expiresAt", message }];
}
