/** What hiveforge shares with an operator on Hetzner: names, labels, and firewalls. See ../operator-edits.ts. */
import type * as hcloud from "@pulumi/hcloud";
import { isDeepStrictEqual } from "node:util";
import { INSTALLATION_LABEL, TENANT_LABEL, listLabelled } from "../../../clouds/hetzner/api";
import type { ApiClient } from "../../../clouds/http";
import { nameToKeep } from "../operator-edits";
import type { ListedServer } from "../server-options";

interface Rule {
  direction: string;
  protocol: string;
  port: string | null;
  description: string | null;
  destination_ips: string[];
}

export interface Marks {
  name: string;
  labels: Record<string, string>;
}

export interface ListedFirewall extends Marks {
  rules: Rule[];
  applied_to?: { server?: { id: number } }[];
}

/** The firewall's outbound rules, which are kept as they are because a spec has no key for them. */
export function outboundOf(firewall?: ListedFirewall): hcloud.types.input.FirewallRule[] {
  return (firewall?.rules ?? [])
    .filter(({ direction }) => direction === "out")
    .map(({ direction, protocol, port, description, destination_ips }) => ({
      direction,
      protocol,
      port: port ?? undefined,
      description: description ?? undefined,
      destinationIps: destination_ips,
    }));
}

export async function listServers(client: ApiClient, tenantId: string): Promise<ListedServer[]> {
  type Instance = Marks & {
    id: number;
    location: { name: string };
    image: { id: number; name: string | null } | null;
    public_net: Record<"ipv4" | "ipv6", { ip: string } | null>;
  };
  const instances = await listLabelled<Instance>(client, "servers", TENANT_LABEL, tenantId);
  return instances.map(({ id, name, location, image, public_net: net }) => ({
    id,
    name,
    // A server has the first address of its IPv6 network.
    addresses: [net.ipv4?.ip ?? [], net.ipv6?.ip.replace(/\/\d+$/, "1") ?? []].flat(),
    region: location.name,
    images: image ? [`${image.id}`, image.name ?? []].flat() : [],
  }));
}

/** Brings our marks on one thing up to date. */
export async function mark<Item extends Marks>(
  client: ApiClient,
  kind: "server" | "firewall" | "ssh_key",
  id: string,
  wanted: Marks,
): Promise<Item | undefined> {
  const path = `/${kind}s/${id}`;
  const now = (await client.find<Record<string, Item>>(path))?.[kind];
  if (!now) return undefined;
  const { [INSTALLATION_LABEL]: installation, ...kept } = now.labels;
  const marks = { name: nameToKeep(now.name, wanted.name), labels: { ...kept, ...wanted.labels } };
  if (!isDeepStrictEqual(marks, { name: now.name, labels: now.labels })) await client.put(path, marks);
  return now;
}

/** Marks a server and its firewall, and applies that firewall if the server has none. */
export async function markServer(
  client: ApiClient,
  id: string,
  { instance, firewall }: { instance: Marks; firewall: Marks & { id: string } },
): Promise<void> {
  const [server, ours] = await Promise.all([
    mark<Marks & { public_net: { firewalls: unknown[] } }>(client, "server", id, instance),
    mark(client, "firewall", firewall.id, firewall),
  ]);
  if (!ours || server?.public_net.firewalls.length !== 0) return;
  const target = { type: "server", server: { id: Number(id) } };
  await client.post(`/firewalls/${firewall.id}/actions/apply_to_resources`, { apply_to: [target] });
}
