import * as linode from "@pulumi/linode";
import * as pulumi from "@pulumi/pulumi";
import { RandomPassword } from "@pulumi/random";
import { isIPv6 } from "node:net";
import { lt } from "semver";
import { afterMarking, listedNow, programClient, valueOf } from "../../components/clouds/console";
import {
  type ListedFirewall,
  listedServer,
  markServer,
  outboundOf,
  serverTag,
  unlessEmpty,
} from "../../components/clouds/linode-console";
import { serverOptions } from "../../components/clouds/server-options";
import { refuse } from "../../components/context";
import { PLUGINS } from "../../components/plugins";
import { cloudLabel } from "../../spec/slug";
import type { CloudServerSpec, TenantSpec } from "../../spec/types";
import { type Addresses, type Cloud, type CloudTenant, type FirewallRule, RESIZE_HOURS, portText } from "../cloud";
import { ApiClient } from "../http";
import type { Owned } from "../owned";
import {
  INTERFACE_GENERATION,
  installationTag,
  instancePath,
  lackingScopes,
  listTagged,
  publicIpv4,
  tenantIdAmong,
  tenantTag,
} from "./api";
import { ALLOW_LEGACY_INTERFACES, checkResize, checkServer, updateObstacle } from "./checks";
import { linodeImages } from "./images";

const MAX_FIREWALL_LABEL = 32;
const MAX_INSTANCE_LABEL = 50;
/** A rule holds 15 pieces, and a range counts as two. */
const RANGES_PER_RULE = 7;
/** The provider follows a create or a delete by its events. */
const SCOPES = ["linodes:read_write", "firewall:read_write", "events:read_only"];
const INSTANCE_TYPE = "linode:index/instance:Instance";
const HOURS_A_MONTH = 730;

function labelsOf(spec: TenantSpec, server: CloudServerSpec): [instance: string, firewall: string] {
  const parts = [spec.slug, server.label, spec.baseDomain];
  return [cloudLabel(parts, MAX_INSTANCE_LABEL), cloudLabel(parts, MAX_FIREWALL_LABEL)];
}

function inbounds({ name, protocol, ports, sources }: FirewallRule): linode.types.input.FirewallInbound[] {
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
  const { ipAddress, ipv4s, ipv6 } = outputs as { ipAddress?: string; ipv4s: string[]; ipv6: string };
  // The plugin keeps `ipAddress` the same when an instance gets a second address, while `ipv4s` has no order.
  return { ipv4: ipAddress || publicIpv4(ipv4s), ipv6: ipv6.replace(/\/\d+$/, "") };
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

function providerOf({ name, options: { parent } }: CloudTenant): linode.Provider {
  const { version } = PLUGINS.linode;
  const given = parent.getProvider(INSTANCE_TYPE) as (linode.Provider & { __version?: string }) | undefined;
  if (given?.__version && lt(given.__version, version)) {
    refuse(
      `A tenant needs Linode's plugin ${version}. Give your linode.Provider the option { version: "${version}" }.`,
    );
  }
  // The mapping lets either variable serve plain Pulumi too, with no token kept in the stack.
  const options = { parent, version, envVarMappings: { LINODE_API_TOKEN: "LINODE_TOKEN" } };
  return (
    given ?? new linode.Provider(`${name}-linode`, { token: new pulumi.Config("linode").getSecret("token") }, options)
  );
}

/** The SDK is older than the plugin, and would drop this input from among the others. */
const withInterfaceGeneration: pulumi.ResourceTransformation = ({ props, opts }) => ({
  props: { ...props, interfaceGeneration: INTERFACE_GENERATION },
  opts,
});

export const linodeCloud: Cloud = {
  title: "Linode",
  tokenVariables: ["LINODE_API_TOKEN", "LINODE_TOKEN"],
  types: { instance: INSTANCE_TYPE, firewall: "linode:index/firewall:Firewall" },

  placement: { region: "region", image: "image" },
  planInput: "type",
  labels: labelsOf,

  declare(tenant) {
    const { spec } = tenant;
    const provider = providerOf(tenant);
    const client = programClient(this, {
      LINODE_API_TOKEN: provider.token,
      LINODE_URL: provider.url,
      LINODE_API_VERSION: provider.apiVersion,
    });
    const firewalls = listedNow(client, tenant.id, (api, id) =>
      listTagged<ListedFirewall>(api, "/networking/firewalls", tenantTag(id)),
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
      const firewallMarks = {
        label: firewallLabel,
        tags: tags.apply((shared) => [...shared, serverTag(server.label)]),
      };
      const listedFirewall = firewalls.apply(
        (all) =>
          all.find(({ label }) => label === firewallLabel) ??
          all.find((each) => each.tags.includes(serverTag(server.label))),
      );
      const outbound = listedFirewall.apply(outboundOf);
      const firewall = new linode.Firewall(
        name,
        {
          ...firewallMarks,
          inboundPolicy: "DROP",
          inbounds: request.rules.apply((rules) => rules.flatMap(inbounds)),
          outboundPolicy: outbound.policy,
          outbounds: outbound.rules as pulumi.Output<linode.types.input.FirewallOutbound[]>,
        },
        { ...request.options, provider, ignoreChanges: ["label", "tags"] },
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
          // After a warm resize the plugin waits for the server to be off, which it never is.
          migrationType: "cold",
          rootPass: rootPassword.result,
          firewallId: firewall.id.apply(Number),
          metadatas: [{ userData: request.userData.apply((text) => Buffer.from(text).toString("base64")) }],
          tags,
        },
        {
          ...serverOptions(this, tenant, request, {
            client,
            find: async (api) =>
              listedServer(api, `${await valueOf(tenant.id)}`, instanceLabel, await valueOf(listedFirewall)),
            needs: [firewall.id, rootPassword.id],
            firstBoot: ["metadatas", "rootPass", "firewallId", "interfaceGeneration"],
            // The plugin leaves the other inputs alone unless they are given: backups, alerts, disks and the like.
            console: ["label", "tags", "group", "privateIp", "watchdogEnabled", "placementGroup"],
            updateObstacle,
          }),
          provider,
          customTimeouts: { update: `${RESIZE_HOURS}h` },
          transformations: [withInterfaceGeneration],
        },
      );
      const marks = { instance: { label: instanceLabel, tags }, firewall: { ...firewallMarks, id: firewall.id } };
      const { ipAddress, ipv4s, ipv6 } = instance;
      return {
        id: afterMarking(instance.id, client, marks, markServer),
        addresses: pulumi.output({ ipAddress, ipv4s, ipv6 }).apply(addressesOf),
      };
    };
  },

  addressesOf,
  mockOutputs: ({ ipv4, ipv6 }) => ({ ipAddress: ipv4, ipv4s: [ipv4], ipv6: `${ipv6}/128` }),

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
  adviceOn: (message) => (message.includes("interface_generation") ? ALLOW_LEGACY_INTERFACES : undefined),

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
