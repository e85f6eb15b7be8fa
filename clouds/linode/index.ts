import { cloudLabel } from "../../spec/slug";
import type { CloudServerSpec, TenantSpec } from "../../spec/types";
import type { Cloud } from "../cloud";
import { ApiClient } from "../http";
import type { Owned } from "../owned";
import { installationTag, instancePath, lackingScopes, listTagged, tenantIdAmong, tenantTag } from "./api";
import { ALLOW_LEGACY_INTERFACES, checkResize, checkServer } from "./checks";
import { linodeImages } from "./images";

const MAX_FIREWALL_LABEL = 32;
const MAX_INSTANCE_LABEL = 50;
/** The provider follows a create or a delete by its events. */
const SCOPES = ["linodes:read_write", "firewall:read_write", "events:read_only"];
const HOURS_A_MONTH = 730;

export function labelsOf(spec: TenantSpec, server: CloudServerSpec): [instance: string, firewall: string] {
  const parts = [spec.slug, server.label, spec.baseDomain];
  return [cloudLabel(parts, MAX_INSTANCE_LABEL), cloudLabel(parts, MAX_FIREWALL_LABEL)];
}

async function withTag(client: ApiClient, tag: string): Promise<Owned[]> {
  type Item = { id: number; label: string; tags: string[] };
  const list = async (kind: Owned["kind"], path: string): Promise<Owned[]> => {
    return (await listTagged<Item>(client, path, tag)).map(({ id, label, tags }) => ({
      cloud: "linode",
      kind,
      id: `${id}`,
      label,
      tenantId: tenantIdAmong(tags),
      remove: () => client.delete(`${path}/${id}`),
    }));
  };
  return [...(await list("instance", "/linode/instances")), ...(await list("firewall", "/networking/firewalls"))];
}

export const linodeCloud: Cloud = {
  title: "Linode",
  tokenVariables: ["LINODE_API_TOKEN", "LINODE_TOKEN"],
  labels: labelsOf,

  client(token, env) {
    const origin = (env.LINODE_URL || "https://api.linode.com").replace(/\/+$/, "");
    return new ApiClient(
      "Linode",
      `${origin.includes("://") ? "" : "https://"}${origin}/${env.LINODE_API_VERSION || "v4"}`,
      token,
    );
  },

  checkToken: (client) => lackingScopes(client, SCOPES),
  checkServer,
  checkResize,
  async hardwareOf(client, plan) {
    const type = await client.find<{ disk: number }>(`/linode/types/${plan}`);
    return type && { diskBytes: type.disk * 2 ** 20, architecture: "x86_64" };
  },
  adviceOn: (message) => (message.includes("interface_generation") ? ALLOW_LEGACY_INTERFACES : undefined),
  rateLimit: { pattern: /\[429\]/, waitMs: 60_000 },

  async monthlyPrice(client, { region, plan }) {
    type Rate = { hourly: number; monthly: number | null };
    const type = await client.find<{ price: Rate; region_prices?: (Rate & { id: string })[] }>(`/linode/types/${plan}`);
    const rate = type?.region_prices?.find(({ id }) => id === region) ?? type?.price;
    // A plan with no monthly price is billed for every hour.
    return rate && { amount: rate.monthly ?? rate.hourly * HOURS_A_MONTH, currency: "USD" };
  },

  async powerOn(client, id) {
    if ((await client.find<{ status: string }>(instancePath(id)))?.status !== "offline") return false;
    await client.post(`${instancePath(id)}/boot`, {});
    return true;
  },

  owned: (client, tenantId) => withTag(client, tenantTag(tenantId)),
  tagged: (client, installation) => withTag(client, installationTag(installation)),
  images: linodeImages,
};
