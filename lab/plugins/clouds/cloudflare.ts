/** Stands in for the `cloudflare` provider. */
import { STATUS_CODES } from "node:http";
import { z } from "zod";
import { unlessMissing } from "../../../clouds/http";
import type { DnsRecord } from "../../clouds/cloudflare/zone";
import { serveProvider } from "../protocol/provider";
import { onChangeOf, resourceType, type Context } from "../protocol/types";
import type { Props } from "../protocol/values";
import { likeFramework } from "./bridge";
import { clientOf, setting, type Client } from "./client";

const RETRIES = 10;

/** Fails in the words of Cloudflare's Go client, which name the request. */
function api({ config, timeout }: Pick<Context, "config"> & Partial<Context>): Client {
  if (config.apiToken && !/^[\w-]{40,80}$/.test(String(config.apiToken))) {
    throw new Error("apiToken must be 40 to 80 letters, digits, hyphens or underscores.");
  }
  const url = setting(config, "baseUrl", "CLOUDFLARE_BASE_URL");
  return clientOf({
    url,
    token: setting(config, "apiToken", "CLOUDFLARE_API_TOKEN"),
    signal: timeout,
    retries: (status) => ([0, 408, 409, 429].includes(status) || status >= 500 ? RETRIES : 0),
    describe: (status, body, method, path) =>
      `failed to make http request: ${method} "${url}${path}": ${status} ${STATUS_CODES[status]} ${body}`,
  });
}

function outputsOf(record: DnsRecord): Props {
  const { id, name, type, content, ttl, proxied, comment, proxiable, tags, settings } = record;
  return {
    ...{ id, name, type, content, ttl, proxied, comment, proxiable, tags },
    settings: JSON.parse(JSON.stringify({ ipv4Only: settings.ipv4_only, ipv6Only: settings.ipv6_only })),
    meta: JSON.stringify(record.meta),
    createdOn: record.created_on,
    modifiedOn: record.modified_on,
    __meta: JSON.stringify({ schema_version: "500" }),
  };
}

function bodyOf({ zoneId, settings, ...rest }: { zoneId: string; settings?: Props }): object {
  return { ...rest, settings: settings && { ipv4_only: settings.ipv4Only, ipv6_only: settings.ipv6Only } };
}

const recordsOf = (zoneId: unknown): string => `/zones/${encodeURIComponent(String(zoneId))}/dns_records`;

/** The original takes the id from the outputs, and never from the engine. */
function pathOf({ zoneId, id }: Props): string {
  if (!id) throw new Error("failed to make http request: missing required dns_record_id parameter");
  return `${recordsOf(zoneId)}/${id}`;
}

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
  async create(record, context) {
    const { result } = await api(context)<{ result: DnsRecord }>("POST", recordsOf(record.zoneId), bodyOf(record));
    return { id: result.id, outputs: outputsOf(result) };
  },
  // Whatever the inputs leave out is reset.
  async update(_, record, state, context) {
    return outputsOf((await api(context)<{ result: DnsRecord }>("PUT", pathOf(state), bodyOf(record))).result);
  },
  async read(_, state, context) {
    const now = await api(context)<{ result: DnsRecord }>("GET", pathOf(state)).catch(unlessMissing);
    return now && outputsOf(now.result);
  },
  // The original does not forgive a record that is already gone; a refresh has to notice first.
  async remove(_, state, context) {
    await api(context)("DELETE", pathOf(state));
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
  resources: { "cloudflare:index/dnsRecord:DnsRecord": likeFramework(dnsRecord) },
  functions: { "cloudflare:index/getZones:getZones": getZones },
});
