import { z } from "zod";
import { sha256Hex } from "../../../core/digest";
import { rateLimit, type Api, type Call, type Reply } from "../api";
import type { NameService } from "../world";
import { failure, list, refusal, success } from "./conventions";
import { matcher } from "./records";
import { Zone, type ZoneSetup, zoneSetup } from "./zone";

const LAB_ZONE = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.test$/;
const CODES: Record<number, number> = { 400: 9207, 404: 7000, 429: 971 };

const idOf = (text: string): string => sha256Hex(text).slice(0, 32);

function parsed<Body>(shape: z.ZodType<Body>, body: unknown): Body {
  const { data, error } = shape.safeParse(body);
  if (error) throw refusal(400, 1004, z.prettifyError(error));
  return data;
}

function authenticate({ token, path }: Call, tokens: string[]): void {
  if (token === undefined || !/^[\w-]{40,80}$/.test(token)) throw refusal(400, 6003, "Invalid request headers");
  if (tokens.includes(token)) return;
  if (path === "/user/tokens/verify") throw refusal(401, 1000, "Invalid API Token");
  throw path === "/zones" ? refusal(403, 9109, "Invalid access token") : refusal(403, 10000, "Authentication error");
}

/** An account on the free plan that holds an active zone for every name `X.test`, and those that are added. */
export function cloudflareApi(tokens: string[], names: NameService): Api {
  const zones = new Map<string, Zone>();
  const count = rateLimit({ requests: 1200, seconds: 300, blockSeconds: 300 });

  const add = (id: string, name: string, status: ZoneSetup["status"]): Zone => {
    const zone = new Zone(id, name, names, { status, type: "full", plan: "free" });
    zones.set(id, zone);
    return zone;
  };
  const zonesNamed = (name: string): Zone[] => {
    if (LAB_ZONE.test(name) && !zones.has(idOf(name))) add(idOf(name), name, "active");
    return [...zones.values()].filter((zone) => zone.name === name);
  };
  const get = (id: string): Zone => {
    const zone = zones.get(id);
    if (!zone) throw refusal(404, 7003, `Could not route to /zones/${id}, perhaps your object identifier is invalid?`);
    return zone;
  };
  const describe = ({ id, name, setup: { status, type, plan } }: Zone): object => ({
    id,
    name,
    status,
    type,
    paused: false,
    name_servers: names.nameServers,
    permissions: ["#dns_records:edit", "#dns_records:read", "#zone:read"],
    plan: { name: plan === "free" ? "Free Website" : "Pro Website", legacy_id: plan },
  });
  const patch = ({ body }: Call, zone: string, id: string): Reply =>
    success(get(zone).save({ ...get(zone).record(id), ...(body as object) }, id));

  return {
    service: "cloudflare",
    prefix: /^\/client\/v4(?=\/)/,
    errorBody: (status, message) => failure(CODES[status] ?? 10000, message),
    admit(call) {
      authenticate(call, tokens);
      count();
    },
    routes: {
      "GET /user/tokens/verify": ({ token = "" }) => success({ id: idOf(token), status: "active" }),
      "GET /zones": (call) => {
        const name = call.query.get("name")?.toLowerCase();
        const matching = name ? zonesNamed(name) : [...zones.values()];
        const shown = matching.filter(({ setup }) => (call.query.get("status") ?? setup.status) === setup.status);
        return list(call, shown.map(describe), { usual: 20, max: 50 });
      },
      // Unlike the real API it takes a name twice, which stands for a token that reaches two accounts.
      "POST /zones": ({ body }) => {
        const { name } = parsed(z.object({ name: z.string().regex(/^([a-z0-9-]+\.)+test$/) }), body);
        return success(describe(add(idOf(`${name} ${zones.size}`), name, "pending")));
      },
      // The lab's own route, for what a registrar or Cloudflare's billing would bring about.
      "PATCH /lab/zones/*": ({ body }, zone) => {
        get(zone).change(parsed(zoneSetup.partial(), body));
        return success(describe(get(zone)));
      },
      "GET /zones/*": (_, zone) => success(describe(get(zone))),
      "GET /zones/*/dns_records": (call, zone) =>
        list(call, get(zone).records.filter(matcher(call.query)), { usual: 100, max: 5_000_000 }),
      "POST /zones/*/dns_records": ({ body }, zone) => success(get(zone).save(body)),
      "GET /zones/*/dns_records/usage": (_, zone) =>
        success({ record_quota: get(zone).quota, record_usage: get(zone).records.length }),
      // Of a batch's four lists, the lab takes only this one.
      "POST /zones/*/dns_records/batch": ({ body }, zone) => {
        const { patches } = parsed(z.strictObject({ patches: z.array(z.looseObject({ id: z.string() })) }), body);
        return success({ patches: get(zone).patchAll(patches) });
      },
      "GET /zones/*/dns_records/*": (_, zone, id) => success(get(zone).record(id)),
      "PUT /zones/*/dns_records/*": ({ body }, zone, id) => success(get(zone).save(body, id)),
      "PATCH /zones/*/dns_records/*": patch,
      "DELETE /zones/*/dns_records/*": (_, zone, id) => {
        get(zone).remove(id);
        return success({ id });
      },
    },
  };
}
