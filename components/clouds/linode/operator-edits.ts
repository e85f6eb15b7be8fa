/** What hiveforge shares with an operator on Linode: labels, tags, and a firewall's rules. See ../operator-edits.ts. */
import type * as linode from "@pulumi/linode";
import type { ApiClient } from "../../../clouds/http";
import { instancePath, listAll, listTagged, tenantTag } from "../../../clouds/linode/api";
import { sha256Hex } from "../../../core/digest";
import { nameToKeep } from "../operator-edits";
import type { ListedServer } from "../server-options";

const MAX_TAG = 50;
/** The tags of ours that a later run may have to take off. */
const CHANGING_TAG = /^(tier-(solo|standard|pro)|hiveforge-installation-[0-9a-f]{16})$/;

interface Rule {
  label?: string | null;
  description?: string | null;
  action: string;
  protocol: string;
  ports?: string | null;
  addresses: { ipv4?: string[] | null; ipv6?: string[] | null };
}

export interface Marks {
  label: string;
  tags: string[];
}

export interface ListedFirewall extends Marks {
  entities?: { id: number; type: string }[];
  rules: { outbound_policy: string; outbound?: Rule[] | null };
}

/** Tells whose a firewall is, whatever it has been renamed to. */
export function serverTag(label: string): string {
  const tag = `hiveforge-server-${label}`;
  return tag.length <= MAX_TAG ? tag : `hiveforge-server-${sha256Hex(label).slice(0, 16)}`;
}

export const unlessEmpty = <Item>(items?: Item[] | null): Item[] | undefined => (items?.length ? items : undefined);

/** The firewall's outbound rules, which are kept as they are because a spec has no key for them. */
export function outboundOf(firewall?: ListedFirewall): {
  policy: string;
  rules?: linode.types.input.FirewallOutbound[];
} {
  const rules = firewall?.rules.outbound?.map(({ label, description, action, protocol, ports, addresses }, index) => ({
    label: label || `outbound-${index + 1}`,
    description: description || undefined,
    action,
    protocol,
    ports: ports || undefined,
    ipv4s: unlessEmpty(addresses.ipv4),
    ipv6s: unlessEmpty(addresses.ipv6),
  }));
  return { policy: firewall?.rules.outbound_policy ?? "ACCEPT", rules: unlessEmpty(rules) };
}

export async function listServers(client: ApiClient, tenantId: string): Promise<ListedServer[]> {
  type Instance = Marks & { id: number; region: string; image: string | null; ipv4: string[]; ipv6: string | null };
  const instances = await listTagged<Instance>(client, "/linode/instances", tenantTag(tenantId));
  return instances.map(({ id, label, region, image, ipv4, ipv6 }) => ({
    id,
    name: label,
    addresses: ipv4.concat(ipv6?.replace(/\/\d+$/, "") ?? []),
    region,
    images: image ? [image] : [],
  }));
}

async function mark<Item extends Marks>(client: ApiClient, path: string, wanted: Marks): Promise<Item | undefined> {
  const now = await client.find<Item>(path);
  if (!now) return undefined;
  // Linode keeps the case in which an account first used a tag.
  const kept = now.tags.filter(
    (tag) => wanted.tags.includes(tag.toLowerCase()) || !CHANGING_TAG.test(tag.toLowerCase()),
  );
  const missing = wanted.tags.filter((tag) => !kept.some((each) => each.toLowerCase() === tag));
  const label = nameToKeep(now.label, wanted.label);
  if (label !== now.label || missing.length > 0 || kept.length < now.tags.length) {
    await client.put(path, { label, tags: [...kept, ...missing] });
  }
  return now;
}

/** Brings our marks on an instance and its firewall up to date, and attaches that firewall if the instance has none. */
export async function markServer(
  client: ApiClient,
  id: string,
  { instance, firewall }: { instance: Marks; firewall: Marks & { id: string } },
): Promise<void> {
  const firewallPath = `/networking/firewalls/${firewall.id}`;
  const [server, ours] = await Promise.all([
    mark<Marks & { interface_generation?: string }>(client, instancePath(id), instance),
    mark<Marks & { entities?: unknown[] }>(client, firewallPath, firewall),
  ]);
  // With Linode Interfaces, a firewall is attached to an interface and not to its instance.
  if (!server || !ours || ours.entities?.length || server.interface_generation === "linode") return;
  if ((await listAll(client, `${instancePath(id)}/firewalls`)).length > 0) return;
  await client.post(`${firewallPath}/devices`, { id: Number(id), type: "linode" });
}
