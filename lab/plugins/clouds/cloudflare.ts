/** Stands in for the `cloudflare` provider. */
import { z } from "zod";
import type { DnsRecord } from "../../clouds/cloudflare/zone";
import { serveProvider } from "../protocol/provider";
import { onChangeOf, resourceType, type Context } from "../protocol/types";
import type { Props } from "../protocol/values";
import { clientOf, setting, unlessGone, type Client } from "./client";

function api({ config, timeout }: Pick<Context, "config"> & Partial<Context>): Client {
  if (config.apiToken && !/^[\w-]{40,80}$/.test(String(config.apiToken))) {
    throw new Error("apiToken must be 40 to 80 letters, digits, hyphens or underscores.");
  }
  return clientOf({
    url: setting(config, "baseUrl", "CLOUDFLARE_BASE_URL"),
    token: setting(config, "apiToken", "CLOUDFLARE_API_TOKEN"),
    signal: timeout,
    retries: (status) => ([0, 408, 409, 429].includes(status) || status >= 500 ? 2 : 0),
    describe: (status, body) => `failed to make http request: ${status} ${body}`,
  });
}

function outputsOf({
  name,
  type,
  content,
  ttl,
  proxied,
  comment,
  proxiable,
  created_on,
  modified_on,
}: DnsRecord): Props {
  return { name, type, content, ttl, proxied, comment, proxiable, createdOn: created_on, modifiedOn: modified_on };
}

const recordsOf = (zoneId: unknown): string => `/zones/${encodeURIComponent(String(zoneId))}/dns_records`;

const dnsRecord = resourceType({
  inputs: z.strictObject({
    zoneId: z.string(),
    name: z.string(),
    type: z.string(),
    content: z.string(),
    ttl: z.number().refine((ttl) => ttl === 1 || (ttl >= 30 && ttl <= 86_400), "must be 1, or between 30 and 86400"),
    proxied: z.boolean().optional(),
    comment: z.string().optional(),
    tags: z.array(z.string()).optional(),
    settings: z.strictObject({ ipv4Only: z.boolean().optional(), ipv6Only: z.boolean().optional() }).optional(),
  }),
  implied: { proxied: false },
  replaces: onChangeOf("zoneId", "type"),
  computed: ["proxiable", "createdOn", "modifiedOn"],
  recomputed: () => ["modifiedOn"],
  async create({ zoneId, ...record }, context) {
    const { result } = await api(context)<{ result: DnsRecord }>("POST", recordsOf(zoneId), record);
    return { id: result.id, outputs: outputsOf(result) };
  },
  async update(id, { zoneId, ...record }, _, context) {
    return outputsOf((await api(context)<{ result: DnsRecord }>("PUT", `${recordsOf(zoneId)}/${id}`, record)).result);
  },
  async read(id, { zoneId }, context) {
    const now = await unlessGone(api(context)<{ result: DnsRecord }>("GET", `${recordsOf(zoneId)}/${id}`));
    return now && outputsOf(now.result);
  },
  // The original does not forgive a record that is already gone; a refresh has to notice first.
  async remove(id, { zoneId }, context) {
    await api(context)("DELETE", `${recordsOf(zoneId)}/${id}`);
  },
});

async function getZones(args: Props, context: Context): Promise<Props> {
  const { name, status } = args;
  const query = new URLSearchParams({ per_page: "50" });
  for (const [key, value] of Object.entries({ name, status })) if (value) query.set(key, String(value));
  const { result } = await api(context)<{ result: Props[] }>("GET", `/zones?${query}`);
  const results = result.map(({ name_servers, plan, ...zone }) => ({ ...zone, nameServers: name_servers }));
  return { match: "all", ...args, results };
}

serveProvider({
  configure: (config) => api({ config }),
  resources: { "cloudflare:index/dnsRecord:DnsRecord": dnsRecord },
  functions: { "cloudflare:index/getZones:getZones": getZones },
});
