import * as linode from "@pulumi/linode";
import * as pulumi from "@pulumi/pulumi";
import { RandomPassword } from "@pulumi/random";
import { isIPv6 } from "node:net";
import { ApiClient } from "../../remote/http";
import type { Owned } from "../../remote/owned";
import type { Problem } from "../../spec/errors";
import { cloudLabel } from "../../spec/slug";
import type { CloudServerSpec, TenantSpec } from "../../spec/types";
import { type Addresses, type Cloud, type FirewallRule, keepingDisk, portText } from "./cloud";
import { installationTag, lackingScopes, listTagged, publicIpv4, tenantIdAmong, tenantTag } from "./linode-api";
import { linodeImages } from "./linode-images";

const MAX_FIREWALL_LABEL = 32;
const MAX_INSTANCE_LABEL = 50;
/** A rule holds 15 pieces, and a range counts as two. */
const RANGES_PER_RULE = 7;
/** The provider follows a create or a delete by its events. */
const SCOPES = ["linodes:read_write", "firewall:read_write", "events:read_only"];
const HOURS_A_MONTH = 730;

function labelsOf(spec: TenantSpec, server: CloudServerSpec): [instance: string, firewall: string] {
  const parts = [spec.slug, server.label, spec.baseDomain];
  return [cloudLabel(parts, MAX_INSTANCE_LABEL), cloudLabel(parts, MAX_FIREWALL_LABEL)];
}

function inbounds({ name, protocol, ports, sources }: FirewallRule): linode.types.input.FirewallInbound[] {
  const unlessEmpty = (blocks: string[]): string[] | undefined => (blocks.length > 0 ? blocks : undefined);
  const isV6 = (block: string): boolean => isIPv6(block.split("/")[0] ?? "");
  return Array.from({ length: Math.max(1, Math.ceil(ports.length / RANGES_PER_RULE)) }, (_, part) => ({
    label: part === 0 ? name : `${name}-${part + 1}`,
    action: "ACCEPT",
    protocol: protocol.toUpperCase(),
    ports:
      ports
        .slice(part * RANGES_PER_RULE, (part + 1) * RANGES_PER_RULE)
        .map(portText)
        .join(",") || undefined,
    ipv4s: unlessEmpty(sources.filter((block) => !isV6(block))),
    ipv6s: unlessEmpty(sources.filter(isV6)),
  }));
}

function addressesOf(outputs: Record<string, unknown>): Addresses {
  const { ipv4s, ipv6 } = outputs as { ipv4s: string[]; ipv6: string };
  return { ipv4: publicIpv4(ipv4s), ipv6: ipv6.replace(/\/\d+$/, "") };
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

async function problemWithImage(client: ApiClient, id: string): Promise<string | undefined> {
  const isPrivate = linodeImages.idPattern.test(id);
  const [lacking] = isPrivate ? await lackingScopes(client, ["images:read_only"]) : [];
  if (lacking) return `"${id}" is private, and the token lacks ${lacking}. Make one that has it.`;
  const image = await client.find<{ status?: string; capabilities?: string[] }>(`/images/${id}`);
  const others = `Use linode/debian12, linode/debian13 or one of \`hiveforge bake --list\`.`;
  if (!image) return `${isPrivate ? "This Linode account" : "Linode"} has no image "${id}". ${others}`;
  if (isPrivate && image.status !== "available")
    return `"${id}" is not ready: it is ${image.status}. Wait until it is available.`;
  return image.capabilities?.includes("cloud-init") ? undefined : `"${id}" does not run cloud-init. ${others}`;
}

export const linodeCloud: Cloud = {
  title: "Linode",
  tokenVariables: ["LINODE_API_TOKEN", "LINODE_TOKEN"],
  types: { instance: "linode:index/instance:Instance", firewall: "linode:index/firewall:Firewall" },

  placement: { region: "region", image: "image" },
  labels: labelsOf,

  declare(tenant) {
    const { spec, options } = tenant;
    // The mapping lets either variable serve plain Pulumi too, with no token kept in the stack.
    const provider =
      options.parent.getProvider(this.types.instance) ??
      new linode.Provider(
        `${tenant.name}-linode`,
        { token: new pulumi.Config("linode").getSecret("token") },
        { parent: options.parent, envVarMappings: { LINODE_API_TOKEN: "LINODE_TOKEN" } },
      );
    const tags = pulumi
      .all([tenant.id, tenant.installation])
      .apply(([id, installation]) => [
        "hiveforge",
        tenantTag(id),
        `tier-${spec.tier}`,
        ...(installation ? [installationTag(installation)] : []),
      ]);

    return (request) => {
      const { name, server } = request;
      const [instanceLabel, firewallLabel] = labelsOf(spec, server);
      const firewall = new linode.Firewall(
        name,
        {
          label: firewallLabel,
          inboundPolicy: "DROP",
          outboundPolicy: "ACCEPT",
          inbounds: request.rules.apply((rules) => rules.flatMap(inbounds)),
          tags,
        },
        { ...request.options, provider },
      );
      // Linode insists on one. sshd never accepts it; it opens the cloud's own console.
      const rootPassword = new RandomPassword(
        `${name}-root`,
        { length: 40, minUpper: 2, minLower: 2, minNumeric: 2 },
        request.options,
      );
      const instance = new linode.Instance(
        name,
        {
          label: instanceLabel,
          region: request.placement.region,
          type: request.placement.plan,
          image: request.placement.image,
          // The provider stops a server to change its plan, and starts it again only if told to.
          booted: true,
          migrationType: "warm",
          rootPass: rootPassword.result,
          firewallId: firewall.id.apply(Number),
          metadatas: [{ userData: request.userData.apply((text) => Buffer.from(text).toString("base64")) }],
          tags,
        },
        {
          ...keepingDisk(request, tenant, {
            firstBoot: ["metadatas", "rootPass", "firewallId"],
            placement: this.placement,
            plan: "type",
          }),
          provider,
        },
      );
      return {
        id: instance.id,
        addresses: pulumi.output({ ipv4s: instance.ipv4s, ipv6: instance.ipv6 }).apply(addressesOf),
      };
    };
  },

  addressesOf,
  mockOutputs: ({ ipv4, ipv6 }) => ({ ipv4s: [ipv4], ipv6: `${ipv6}/128` }),

  client(token, env) {
    const origin = (env.LINODE_URL || "https://api.linode.com").replace(/\/+$/, "");
    return new ApiClient(
      "Linode",
      `${origin.includes("://") ? "" : "https://"}${origin}/${env.LINODE_API_VERSION || "v4"}`,
      token,
    );
  },

  checkToken: (client) => lackingScopes(client, SCOPES),

  async checkServer(client, server) {
    const find = (path: string): Promise<{ capabilities?: string[] } | undefined> => client.find(path);
    const [region, plan, imageProblem] = await Promise.all([
      find(`/regions/${server.region}`),
      find(`/linode/types/${server.plan}`),
      problemWithImage(client, server.image),
    ]);
    const problems: Problem[] = [];
    const refuse = (path: string, message: string): void => void problems.push({ path, message });
    if (!region) refuse("region", `Linode has no region "${server.region}". \`linode-cli regions list\` names them.`);
    else if (!region.capabilities?.includes("Metadata")) {
      refuse("region", `"${server.region}" cannot give a server its cloud-init data. Choose a region with Metadata.`);
    }
    if (!plan) refuse("plan", `Linode has no plan "${server.plan}". \`linode-cli linodes types\` names them.`);
    if (imageProblem) refuse("image", imageProblem);
    return problems;
  },

  async monthlyPrice(client, { region, plan }) {
    type Rate = { hourly: number; monthly: number | null };
    const type = await client.find<{ price: Rate; region_prices?: (Rate & { id: string })[] }>(`/linode/types/${plan}`);
    const rate = type?.region_prices?.find(({ id }) => id === region) ?? type?.price;
    // A plan with no monthly price is billed for every hour.
    return rate && { amount: rate.monthly ?? rate.hourly * HOURS_A_MONTH, currency: "USD" };
  },

  owned: (client, tenantId) => withTag(client, tenantTag(tenantId)),
  tagged: (client, installation) => withTag(client, installationTag(installation)),
  images: linodeImages,
};
