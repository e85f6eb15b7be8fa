import type { MemoryClouds } from "./memory-world";

/** What an operator does in the console of the lab's Cloudflare. */
export function cloudflareConsole(env: Pick<MemoryClouds["env"], "CLOUDFLARE_BASE_URL" | "CLOUDFLARE_API_TOKEN">) {
  const call = async (method: string, path: string, body?: object) => {
    const headers = { authorization: `Bearer ${env.CLOUDFLARE_API_TOKEN}` };
    const response = await fetch(env.CLOUDFLARE_BASE_URL + path, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(text);
    return JSON.parse(text).result;
  };
  const zone = (id: string) => {
    const path = `/zones/${id}/dns_records`;
    return {
      id,
      set: (setup: object) => call("PATCH", `/lab/zones/${id}`, setup),
      add: (record: object) => call("POST", path, record),
      edit: (record: { id: string }, changes: object) => call("PATCH", `${path}/${record.id}`, changes),
      remove: (record: { id: string }) => call("DELETE", `${path}/${record.id}`),
      records: (query = "") => call("GET", `${path}?${query}`),
    };
  };
  return {
    zone: async (name: string) => zone((await call("GET", `/zones?name=${name}`))[0].id),
    addZone: async (name: string) => zone((await call("POST", "/zones", { name })).id),
  };
}
