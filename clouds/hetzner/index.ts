import * as hcloud from "@pulumi/hcloud";
import * as pulumi from "@pulumi/pulumi";
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { afterMarking, listedNow, programClient, valueOf } from "../../components/clouds/console";
import {
  type ListedFirewall,
  listedServer,
  mark,
  markServer,
  outboundOf,
} from "../../components/clouds/hetzner-console";
import { serverOptions } from "../../components/clouds/server-options";
import { cloudLabel } from "../../spec/slug";
import type { CloudServerSpec, TenantSpec } from "../../spec/types";
import { type Addresses, type Cloud, type FirewallRule, portText } from "../cloud";
import { ApiClient } from "../http";
import type { Owned } from "../owned";
import { INSTALLATION_LABEL, SERVER_LABEL, TENANT_LABEL, findServer, listLabelled } from "./api";
import { checkResize, checkServer, updateObstacle } from "./checks";
import { hetznerImages } from "./images";

const MAX_NAME = 63;
const MAX_DELETE_SECONDS = 120;
/** How SSH writes the type of an ed25519 key and the length of the 32 bytes that follow. */
const ED25519_HEADER = Buffer.from("\0\0\0\x0bssh-ed25519\0\0\0\x20");

const keyNameOf = (spec: TenantSpec): string => cloudLabel([spec.slug, "no-password", spec.baseDomain], MAX_NAME);
const serverNameOf = (spec: TenantSpec, server: CloudServerSpec): string =>
  cloudLabel([spec.slug, server.label, spec.baseDomain], MAX_NAME);

/**
 * A public key that is only a hash, so that nobody has its private half. Without some registered key, Hetzner mails a root
 * password. The keys that log in travel in the user-data, and can change without touching this one.
 */
function unusableKey(tenantId: string): string {
  const blob = Buffer.concat([ED25519_HEADER, createHash("sha256").update(`no password for ${tenantId}`).digest()]);
  return `ssh-ed25519 ${blob.toString("base64")}`;
}

/** A server goes a moment after its delete is accepted, and until then its firewall is in use. */
async function remove(client: ApiClient, path: string): Promise<void> {
  await client.delete(path);
  for (let waited = 0; waited < MAX_DELETE_SECONDS && (await client.find(path)); waited++) await sleep(1000);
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

/** A rule here holds one port or one range. */
function firewallRules({ name, protocol, ports, sources }: FirewallRule): hcloud.types.input.FirewallRule[] {
  const rule = { description: name, direction: "in", protocol, sourceIps: sources };
  return protocol === "icmp" ? [rule] : ports.map((range) => ({ ...rule, port: portText(range) }));
}

function addressesOf(outputs: Record<string, unknown>): Addresses {
  return { ipv4: outputs.ipv4Address as string, ipv6: outputs.ipv6Address as string };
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
  planInput: "serverType",
  labels: (spec, server) => [serverNameOf(spec, server), keyNameOf(spec)],

  declare(tenant) {
    const { spec } = tenant;
    const labels = pulumi.all([tenant.id, tenant.installation]).apply(([id, installation]): Record<string, string> => ({
      [TENANT_LABEL]: id,
      tier: spec.tier,
      ...(installation && { [INSTALLATION_LABEL]: installation }),
    }));
    const provider = tenant.options.parent.getProvider(this.types.instance) as hcloud.Provider | undefined;
    const config = new pulumi.Config("hcloud");
    const client = programClient(this, {
      HCLOUD_TOKEN: provider ? provider.token : config.getSecret("token"),
      HCLOUD_ENDPOINT: provider ? provider.endpoint : config.get("endpoint"),
    });
    const firewalls = listedNow(client, tenant.id, (api, id) =>
      listLabelled<ListedFirewall>(api, "firewalls", TENANT_LABEL, id),
    );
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
      const cloudName = serverNameOf(spec, server);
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
          find: async (api) =>
            listedServer(api, `${await valueOf(tenant.id)}`, cloudName, await valueOf(listedFirewall)),
          needs: [firewall.id, keyId],
          firstBoot: ["userData", "sshKeys"],
          // The plugin leaves the other inputs alone unless they are given: networks, addresses, an ISO and the rescue system.
          console: [...marked, "backups", "deleteProtection", "rebuildProtection", "firewallIds", "placementGroupId"],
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
  client: (token, env) => new ApiClient("Hetzner", env.HCLOUD_ENDPOINT || "https://api.hetzner.cloud/v1", token),

  async checkToken(client) {
    // Nothing but a write shows whether a token is read-only, and the first one, the SSH key, is free.
    await client.get("/locations");
    return [];
  },

  checkServer,
  checkResize,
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
