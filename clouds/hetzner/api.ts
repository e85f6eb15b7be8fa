import type { ApiClient } from "../http";

export const TENANT_LABEL = "hiveforge-tenant";
export const INSTALLATION_LABEL = "hiveforge-installation";
/** Tells whose a firewall is, whatever it has been renamed to. */
export const SERVER_LABEL = "hiveforge-server";

type Page = Record<string, unknown> & { meta?: { pagination?: { next_page?: number | null } } };

export function list<Item>(client: ApiClient, collection: string, query: string): Promise<Item[]> {
  return client.list(`/${collection}?${query}`, (page: Page) => [
    page[collection] as Item[],
    // `last_page` is null whenever Hetzner does not know the total.
    page.meta?.pagination?.next_page ?? 1,
  ]);
}

export async function named<Item>(client: ApiClient, collection: string, name: string): Promise<Item | undefined> {
  return (await list<Item>(client, collection, `name=${encodeURIComponent(name)}`))[0];
}

/** Filters the API's answer again, because callers delete what this returns. */
export async function listLabelled<Item extends { labels: Record<string, string> }>(
  client: ApiClient,
  collection: string,
  key: string,
  value: string,
): Promise<Item[]> {
  const items = await list<Item>(client, collection, `label_selector=${encodeURIComponent(`${key}=${value}`)}`);
  return items.filter(({ labels }) => labels[key] === value);
}

export async function findServer<Server>(client: ApiClient, id: string): Promise<Server | undefined> {
  return (await client.find<{ server: Server }>(`/servers/${id}`))?.server;
}
