import * as hcloud from "@pulumi/hcloud";
import * as pulumi from "@pulumi/pulumi";
import { createHash } from "node:crypto";
import { type FirewallRule, portText } from "../../../clouds/cloud";
import { hetznerCloud, keyNameOf, serverNameOf } from "../../../clouds/hetzner";
import { INSTALLATION_LABEL, SERVER_LABEL, TENANT_LABEL, listLabelled } from "../../../clouds/hetzner/api";
import { updateObstacle } from "../../../clouds/hetzner/checks";
import { afterMarking, listedNow, programClient } from "../operator-edits";
import { serverListing, serverOptions } from "../server-options";
import type { Addresses, CloudResources } from "../types";
import { type ListedFirewall, listServers, mark, markServer, outboundOf } from "./operator-edits";

/** The plugin leaves the other inputs alone unless they are given: networks, addresses, an ISO and the rescue system. */
const CONSOLE_SETTINGS = ["backups", "deleteProtection", "rebuildProtection", "firewallIds", "placementGroupId"];
/** How SSH writes the type of an ed25519 key and the length of the 32 bytes that follow. */
const ED25519_HEADER = Buffer.from("\0\0\0\x0bssh-ed25519\0\0\0\x20");

/**
 * A public key that is only a hash, so that nobody has its private half. Without some registered key, Hetzner mails a root
 * password. The keys that log in travel in the user-data, and can change without touching this one.
 */
function unusableKey(tenantId: string): string {
  const blob = Buffer.concat([ED25519_HEADER, createHash("sha256").update(`no password for ${tenantId}`).digest()]);
  return `ssh-ed25519 ${blob.toString("base64")}`;
}

/** A rule here holds one port or one range. */
function firewallRules({ name, protocol, ports, sources }: FirewallRule): hcloud.types.input.FirewallRule[] {
  const rule = { description: name, direction: "in", protocol, sourceIps: sources };
  return protocol === "icmp" ? [rule] : ports.map((range) => ({ ...rule, port: portText(range) }));
}

function addressesOf(outputs: Record<string, unknown>): Addresses {
  return { ipv4: outputs.ipv4Address as string, ipv6: outputs.ipv6Address as string };
}

export const hetznerResources: CloudResources = {
  api: hetznerCloud,
  plugin: { name: "hcloud", version: "1.41.0" },
  types: {
    instance: "hcloud:index/server:Server",
    firewall: "hcloud:index/firewall:Firewall",
    key: "hcloud:index/sshKey:SshKey",
  },

  placement: { region: "location", image: "image" },
  planInput: "serverType",

  declare(tenant) {
    const { spec } = tenant;
    const labels = pulumi.all([tenant.id, tenant.installation]).apply(([id, installation]): Record<string, string> => ({
      [TENANT_LABEL]: id,
      tier: spec.tier,
      ...(installation && { [INSTALLATION_LABEL]: installation }),
    }));
    const provider = tenant.options.parent.getProvider(this.types.instance) as hcloud.Provider | undefined;
    const config = new pulumi.Config("hcloud");
    const client = programClient(hetznerCloud, {
      HCLOUD_TOKEN: provider ? provider.token : config.getSecret("token"),
      HCLOUD_ENDPOINT: provider ? provider.endpoint : config.get("endpoint"),
    });
    const firewalls = listedNow(client, tenant.id, (api, id) =>
      listLabelled<ListedFirewall>(api, "firewalls", TENANT_LABEL, id),
    );
    const listing = serverListing(client, tenant.id, listServers);
    const marked = ["name", "labels"];
    const keyMarks = { name: keyNameOf(spec), labels };
    const key = new hcloud.SshKey(
      `${tenant.name}-no-password`,
      { ...keyMarks, publicKey: tenant.id.apply(unusableKey) },
      { ...tenant.options, ignoreChanges: marked },
    );
    const keyId = afterMarking(key.id, client, keyMarks, (api, id, marks) => mark(api, "ssh_key", id, marks));

    return (request) => {
      const { name, server } = request;
      const cloudName = serverNameOf(spec, { ...server, label: request.label });
      const firewallMarks = {
        name: cloudName,
        labels: labels.apply((shared) => ({ ...shared, [SERVER_LABEL]: server.label })),
      };
      const listedFirewall = firewalls.apply(
        (all) =>
          all.find((each) => each.name === cloudName) ?? all.find((each) => each.labels[SERVER_LABEL] === server.label),
      );
      const outbound = listedFirewall.apply(outboundOf);
      const rules = request.rules.apply((inbound) =>
        outbound.apply((kept) => [...inbound.flatMap(firewallRules), ...kept]),
      );
      const firewall = new hcloud.Firewall(
        name,
        { ...firewallMarks, rules },
        { ...request.options, ignoreChanges: marked },
      );
      const instance = new hcloud.Server(
        name,
        {
          name: cloudName,
          location: request.placement.region,
          serverType: request.placement.plan,
          image: request.placement.image,
          sshKeys: [keyId],
          firewallIds: [firewall.id.apply(Number)],
          userData: request.userData,
          // A disk that has grown with a plan cannot go back to a smaller one.
          keepDisk: true,
          labels,
        },
        serverOptions(this, tenant, request, {
          client,
          listing,
          name: cloudName,
          behindFirewall: listedFirewall.apply(
            (listed) => listed?.applied_to?.flatMap((to) => to.server?.id ?? []) ?? [],
          ),
          needs: [firewall.id, keyId],
          firstBoot: ["userData", "sshKeys"],
          operatorInputs: [...marked, ...CONSOLE_SETTINGS],
          updateObstacle,
        }),
      );
      const marks = { instance: { name: cloudName, labels }, firewall: { ...firewallMarks, id: firewall.id } };
      const { ipv4Address, ipv6Address } = instance;
      return {
        id: afterMarking(instance.id, client, marks, markServer),
        addresses: pulumi.output({ ipv4Address, ipv6Address }).apply(addressesOf),
      };
    };
  },

  addressesOf,
  mockOutputs: ({ ipv4, ipv6 }) => ({ ipv4Address: ipv4, ipv6Address: ipv6 }),
};
