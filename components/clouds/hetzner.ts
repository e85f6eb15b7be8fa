import * as hcloud from "@pulumi/hcloud";
import * as pulumi from "@pulumi/pulumi";
import { setTimeout as sleep } from "node:timers/promises";
import { ApiClient } from "../../remote/http";
import type { Owned } from "../../remote/owned";
import type { Problem } from "../../spec/errors";
import { cloudLabel } from "../../spec/slug";
import type { CloudServerSpec, TenantSpec } from "../../spec/types";
import { type Addresses, type Cloud, type FirewallRule, keepingDisk, portText } from "./cloud";
import { INSTALLATION_LABEL, TENANT_LABEL, list, named } from "./hetzner-api";
import { hetznerImages } from "./hetzner-images";

const MAX_NAME = 63;
const MAX_DELETE_SECONDS = 120;

const keyNameOf = (spec: TenantSpec): string => cloudLabel([spec.slug, spec.baseDomain], MAX_NAME);
const serverNameOf = (spec: TenantSpec, server: CloudServerSpec): string =>
  cloudLabel([spec.slug, server.label, spec.baseDomain], MAX_NAME);

/** A server goes a moment after its delete is accepted, and until then its firewall is in use. */
async function remove(client: ApiClient, path: string): Promise<void> {
  await client.delete(path);
  for (let waited = 0; waited < MAX_DELETE_SECONDS && (await client.find(path)); waited++) await sleep(1000);
}

async function withLabel(client: ApiClient, key: string, value: string): Promise<Owned[]> {
  type Item = { id: number; name: string; labels: Record<string, string> };
  const marked = async (kind: Owned["kind"], collection: string): Promise<Owned[]> =>
    (await list<Item>(client, collection, `label_selector=${encodeURIComponent(`${key}=${value}`)}`))
      .filter(({ labels }) => labels[key] === value)
      .map(({ id, name, labels }) => ({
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

/** A rule here holds one port or one range. */
function firewallRules({ name, protocol, ports, sources }: FirewallRule): hcloud.types.input.FirewallRule[] {
  const rule = { description: name, direction: "in", protocol, sourceIps: sources };
  return protocol === "icmp" ? [rule] : ports.map((range) => ({ ...rule, port: portText(range) }));
}

function addressesOf(outputs: Record<string, unknown>): Addresses {
  return { ipv4: outputs.ipv4Address as string, ipv6: outputs.ipv6Address as string };
}

interface ServerType {
  architecture: string;
  disk: number;
  prices: { location: string }[];
}

interface Image {
  status: string;
  architecture: string;
  disk_size: number;
}

function problemWithImage({ image: id, plan }: CloudServerSpec, image?: Image, type?: ServerType): string | undefined {
  const byId = hetznerImages.idPattern.test(id);
  if (!image) {
    return `${byId ? "This Hetzner project" : "Hetzner"} has no image "${id}". Use debian-12, debian-13 or one of \`hiveforge bake --list\`.`;
  }
  // A name stands for one image of each architecture.
  if (!byId) return undefined;
  if (image.status !== "available") return `"${id}" is not ready: it is ${image.status}. Wait until it is available.`;
  const fix = "Choose another plan, or bake an image for this one.";
  if (type && type.architecture !== image.architecture) {
    return `"${id}" is for ${image.architecture}, and ${plan} is ${type.architecture}. ${fix}`;
  }
  if (type && type.disk < image.disk_size)
    return `"${id}" needs a disk of ${image.disk_size} GB, and ${plan} has ${type.disk}. ${fix}`;
  return undefined;
}

export const hetznerCloud: Cloud = {
  title: "Hetzner",
  tokenVariables: ["HCLOUD_TOKEN"],
  types: {
    instance: "hcloud:index/server:Server",
    firewall: "hcloud:index/firewall:Firewall",
    key: "hcloud:index/sshKey:SshKey",
  },

  placement: { region: "location", image: "image" },
  labels: (spec, server) => [serverNameOf(spec, server), keyNameOf(spec)],

  declare(tenant) {
    const { spec } = tenant;
    const labels = pulumi.all([tenant.id, tenant.installation]).apply(([id, installation]): Record<string, string> => ({
      [TENANT_LABEL]: id,
      tier: spec.tier,
      ...(installation && { [INSTALLATION_LABEL]: installation }),
    }));
    // Without a registered key, Hetzner mails a root password that must be changed at the first login.
    const key = new hcloud.SshKey(
      tenant.name,
      { name: keyNameOf(spec), publicKey: tenant.publicKey, labels },
      tenant.options,
    );

    return (request) => {
      const { name, server } = request;
      const cloudName = serverNameOf(spec, server);
      const firewall = new hcloud.Firewall(
        name,
        { name: cloudName, rules: request.rules.apply((rules) => rules.flatMap(firewallRules)), labels },
        request.options,
      );
      const instance = new hcloud.Server(
        name,
        {
          name: cloudName,
          location: request.placement.region,
          serverType: request.placement.plan,
          image: request.placement.image,
          sshKeys: [key.id],
          firewallIds: [firewall.id.apply(Number)],
          userData: request.userData,
          // A disk that has grown with a plan cannot go back to a smaller one.
          keepDisk: true,
          labels,
        },
        keepingDisk(request, tenant, {
          firstBoot: ["userData", "sshKeys"],
          placement: this.placement,
          plan: "serverType",
        }),
      );
      const { id, ipv4Address, ipv6Address } = instance;
      return { id, addresses: pulumi.output({ ipv4Address, ipv6Address }).apply(addressesOf) };
    };
  },

  addressesOf,
  mockOutputs: ({ ipv4, ipv6 }) => ({ ipv4Address: ipv4, ipv6Address: ipv6 }),
  client: (token, env) => new ApiClient("Hetzner", env.HCLOUD_ENDPOINT || "https://api.hetzner.cloud/v1", token),

  async checkToken(client) {
    // Nothing but a write shows whether a token is read-only, and the first one, the SSH key, is free.
    await client.get("/locations");
    return [];
  },

  async checkServer(client, server) {
    const [location, plan, image] = await Promise.all([
      named(client, "locations", server.region),
      named<ServerType>(client, "server_types", server.plan),
      hetznerImages.idPattern.test(server.image)
        ? client.find<{ image: Image }>(`/images/${server.image}`).then((found) => found?.image)
        : named<Image>(client, "images", server.image),
    ]);
    const problems: Problem[] = [];
    const refuse = (path: string, message: string): void => void problems.push({ path, message });
    if (!location) refuse("region", `Hetzner has no location "${server.region}". \`hcloud location list\` names them.`);
    if (!plan) refuse("plan", `Hetzner has no server type "${server.plan}". \`hcloud server-type list\` names them.`);
    else if (location && !plan.prices.some((price) => price.location === server.region)) {
      const offered = plan.prices.map((price) => price.location).join(", ");
      refuse("plan", `Hetzner does not offer "${server.plan}" in ${server.region}. It does in ${offered}.`);
    }
    const imageProblem = problemWithImage(server, image, plan);
    if (imageProblem) refuse("image", imageProblem);
    return problems;
  },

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
    const found = await client.find<{ server: { status: string } }>(`/servers/${id}`);
    if (found?.server.status !== "off") return false;
    await client.post(`/servers/${id}/actions/poweron`, {});
    return true;
  },

  owned: (client, tenantId) => withLabel(client, TENANT_LABEL, tenantId),
  tagged: (client, installation) => withLabel(client, INSTALLATION_LABEL, installation),
  images: hetznerImages,
};
