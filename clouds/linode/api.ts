import type { ApiClient } from "../http";

export const tenantTag = (tenantId: string): string => `hiveforge-${tenantId}`;
export const installationTag = (installation: string): string => `hiveforge-installation-${installation}`;

/**
 * The kind of network interface that every server gets. With Linode Interfaces, which a new account would choose, a server
 * that is ordered in one request gets no firewall, and the plugin cannot update it.
 */
export const INTERFACE_GENERATION = "legacy_config";

export const instancePath = (id: string): string => `/linode/instances/${id}`;

const PRIVATE_PREFIX = "192.168.";

export function tenantIdAmong(tags: readonly string[]): string | undefined {
  return tags.map((each) => /^hiveforge-([0-9a-f]{16})$/.exec(each)?.[1]).find(Boolean);
}

export function publicIpv4(addresses: readonly string[]): string {
  const ipv4 = addresses.find((address) => !address.startsWith(PRIVATE_PREFIX));
  if (!ipv4) throw new Error("Linode gave the instance no public IPv4 address.");
  return ipv4;
}

export function listAll<Item>(client: ApiClient, path: string, headers?: Record<string, string>): Promise<Item[]> {
  return client.list(path, (page: { data: Item[]; pages: number }) => [page.data, page.pages], headers);
}

/** Filters the API's answer again, because callers delete what this returns. */
export async function listTagged<Item extends { tags: string[] }>(
  client: ApiClient,
  path: string,
  tag: string,
): Promise<Item[]> {
  const items = await listAll<Item>(client, path, { "x-filter": JSON.stringify({ tags: tag }) });
  return items.filter(({ tags }) => tags?.includes(tag));
}

export async function lackingScopes(client: ApiClient, needed: readonly string[]): Promise<string[]> {
  const scopes = (await client.get("/profile")).headers.get("x-oauth-scopes")?.split(/[\s,]+/) ?? ["*"];
  const grants = (scope: string): boolean =>
    scopes.includes(scope) || scopes.includes(scope.replace("read_only", "read_write"));
  return scopes.includes("*") ? [] : needed.filter((scope) => !grants(scope));
}
