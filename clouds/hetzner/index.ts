import { poll } from "../../core/retry";
import { cloudLabel } from "../../spec/slug";
import type { CloudServerSpec, TenantSpec } from "../../spec/types";
import type { Cloud } from "../cloud";
import { ApiClient } from "../http";
import type { Owned } from "../owned";
import { INSTALLATION_LABEL, TENANT_LABEL, findServer, listLabelled, named } from "./api";
import { checkResize, checkServer } from "./checks";
import { hetznerImages } from "./images";

const MAX_NAME = 63;
const MAX_DELETE_SECONDS = 120;

export const keyNameOf = (spec: TenantSpec): string =>
  cloudLabel([spec.slug, "no-password", spec.baseDomain], MAX_NAME);
export const serverNameOf = (spec: TenantSpec, server: CloudServerSpec): string =>
  cloudLabel([spec.slug, server.label, spec.baseDomain], MAX_NAME);

/** A server disappears a moment after its delete is accepted, and until then its firewall is in use. */
async function remove(client: ApiClient, path: string): Promise<void> {
  await client.delete(path);
  await poll(async () => !(await client.find(path)), { delayMs: 1000, attempts: MAX_DELETE_SECONDS });
}

async function withLabel(client: ApiClient, key: string, value: string): Promise<Owned[]> {
  type Item = { id: number; name: string; labels: Record<string, string> };
  const marked = async (kind: Owned["kind"], collection: string): Promise<Owned[]> =>
    (await listLabelled<Item>(client, collection, key, value)).map(({ id, name, labels }) => ({
      cloud: "hetzner",
      kind,
      id: `${id}`,
      label: name,
      tenantId: labels[TENANT_LABEL],
      remove: () => remove(client, `/${collection}/${id}`),
    }));
  return [
    ...(await marked("instance", "servers")),
    ...(await marked("firewall", "firewalls")),
    ...(await marked("key", "ssh_keys")),
  ];
}

export const hetznerCloud: Cloud = {
  title: "Hetzner",
  tokenVariables: ["HCLOUD_TOKEN"],
  labels: (spec, server) => [serverNameOf(spec, server), keyNameOf(spec)],

  client: (token, env) => new ApiClient("Hetzner", env.HCLOUD_ENDPOINT || "https://api.hetzner.cloud/v1", token),

  async checkToken(client) {
    // Nothing but a write shows whether a token is read-only, and the first one, the SSH key, is free.
    await client.get("/locations");
    return [];
  },

  checkServer,
  checkResize,
  async hardwareOf(client, plan) {
    const type = await named<{ disk: number; architecture: string }>(client, "server_types", plan);
    return type && { diskBytes: type.disk * 1e9, architecture: type.architecture === "arm" ? "aarch64" : "x86_64" };
  },
  // The plugin ignores `customTimeouts` for an update, and stops waiting after 20 minutes.
  async isResizing(client, id) {
    type Actions = { actions: { command: string }[] };
    const running = await client.find<Actions>(`/servers/${id}/actions?status=running`);
    return running?.actions.some(({ command }) => command === "change_server_type") ?? false;
  },
  isProtected: async (client, id) =>
    (await findServer<{ protection: { delete: boolean } }>(client, id))?.protection.delete === true,
  adviceOn: (message) =>
    /\(protected[,)]|"protected"/.test(message)
      ? "It stays and is still billed. Turn its protection off in Hetzner's console, and try again."
      : undefined,
  // Hetzner gives back one request a second.
  rateLimit: { pattern: /\(rate_limit_exceeded\b/, waitMs: 5 * 60_000 },

  async monthlyPrice(client, { region, plan }) {
    type Priced = { prices: { location: string; price_monthly: { net: string } }[] };
    type Pricing = {
      currency: string;
      server_types: (Priced & { name: string })[];
      primary_ips: (Priced & { type: string })[];
    };
    const { pricing } = (await client.get<{ pricing: Pricing }>("/pricing")).body;
    const here = (item?: Priced): string | undefined =>
      item?.prices.find(({ location }) => location === region)?.price_monthly.net;
    const server = here(pricing.server_types.find(({ name }) => name === plan));
    if (server === undefined) return undefined;
    // A server's addresses are billed apart from it.
    const amount = pricing.primary_ips.reduce((sum, address) => sum + Number(here(address) ?? 0), Number(server));
    return { amount, currency: pricing.currency };
  },

  async powerOn(client, id) {
    if ((await findServer<{ status: string }>(client, id))?.status !== "off") return false;
    await client.post(`/servers/${id}/actions/poweron`, {});
    return true;
  },

  owned: (client, tenantId) => withLabel(client, TENANT_LABEL, tenantId),
  tagged: (client, installation) => withLabel(client, INSTALLATION_LABEL, installation),
  images: hetznerImages,
};
