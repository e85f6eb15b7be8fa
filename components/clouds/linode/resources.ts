import * as linode from "@pulumi/linode";
import * as pulumi from "@pulumi/pulumi";
import { RandomPassword } from "@pulumi/random";
import { isIPv6 } from "node:net";
import { lt } from "semver";
import { type FirewallRule, RESIZE_HOURS, portText } from "../../../clouds/cloud";
import { labelsOf, linodeCloud } from "../../../clouds/linode";
import { INTERFACE_GENERATION, installationTag, listTagged, publicIpv4, tenantTag } from "../../../clouds/linode/api";
import { updateObstacle } from "../../../clouds/linode/checks";
import { refuse } from "../../tenant-context";
import { afterMarking, listedNow, programClient } from "../operator-edits";
import { serverListing, serverOptions } from "../server-options";
import type { Addresses, CloudResources, CloudTenant } from "../types";
import { type ListedFirewall, listServers, markServer, outboundOf, serverTag, unlessEmpty } from "./operator-edits";

/** Newer than its SDK: only from 5.5.0 on can it choose a server's kind of network interface, which a new account needs. */
const PLUGIN = { name: "linode", version: "5.5.0" };
/** A rule holds 15 pieces, and a range counts as two. */
const RANGES_PER_RULE = 7;
const INSTANCE_TYPE = "linode:index/instance:Instance";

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

function providerOf({ name, options: { parent } }: CloudTenant): linode.Provider {
  const { version } = PLUGIN;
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

export const linodeResources: CloudResources = {
  api: linodeCloud,
  plugin: PLUGIN,
  types: { instance: INSTANCE_TYPE, firewall: "linode:index/firewall:Firewall" },

  placement: { region: "region", image: "image" },
  planInput: "type",

  declare(tenant) {
    const { spec } = tenant;
    const provider = providerOf(tenant);
    const client = programClient(linodeCloud, {
      LINODE_API_TOKEN: provider.token,
      LINODE_URL: provider.url,
      LINODE_API_VERSION: provider.apiVersion,
    });
    const firewalls = listedNow(client, tenant.id, (api, id) =>
      listTagged<ListedFirewall>(api, "/networking/firewalls", tenantTag(id)),
    );
    const listing = serverListing(client, tenant.id, listServers);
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
      const [instanceLabel, firewallLabel] = labelsOf(spec, { ...server, label: request.label });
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
            listing,
            name: instanceLabel,
            behindFirewall: listedFirewall.apply(
              (listed) => listed?.entities?.filter(({ type }) => type === "linode").map(({ id }) => id) ?? [],
            ),
            needs: [firewall.id, rootPassword.id],
            firstBoot: ["metadatas", "rootPass", "firewallId", "interfaceGeneration"],
            // The plugin leaves the other inputs alone unless they are given: backups, alerts, disks and the like.
            operatorInputs: ["label", "tags", "group", "privateIp", "watchdogEnabled", "placementGroup"],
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
};
