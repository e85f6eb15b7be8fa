/** Asks the clouds what a tenant has. It goes by names, where the product goes by its tags and its stack. */
import { ApiClient } from "../../clouds/http";
import type * as Hetzner from "../../lab/clouds/hetzner/project";
import type * as Linode from "../../lab/clouds/linode/account";
import type { Tenant } from "./tenant";

export interface Listed {
  instances: { id: string; status: string; plan: string; image?: string; ipv4?: string; firewalls: string[] }[];
  /** With the TCP ports that each lets in. */
  firewalls: { id: string; ports: string[] }[];
  keys: { id: string }[];
  records: { id: string; name: string; type: string; content: string }[];
}

async function listLinode({ env }: Tenant, prefix: string): Promise<Omit<Listed, "records">> {
  const api = new ApiClient("Linode", `${env.LINODE_URL}/v4`, `${env.LINODE_TOKEN}`);
  const list = async <Item extends { label: string }>(path: string): Promise<Item[]> => {
    const all = await api.list(path, (page: { data: Item[]; pages: number }) => [page.data, page.pages]);
    return all.filter(({ label }) => label.startsWith(prefix));
  };
  const firewalls = await list<Linode.Firewall>("/networking/firewalls");
  const instances = await list<Linode.Instance>("/linode/instances");
  return {
    instances: instances.map(({ id, status, type, image, ipv4 }) => ({
      id: `${id}`,
      status,
      plan: type,
      image,
      ipv4: ipv4[0],
      firewalls: firewalls
        .filter(({ entities }) => entities.some((each) => each.id === id))
        .map((each) => `${each.id}`),
    })),
    firewalls: firewalls.map(({ id, rules }) => ({
      id: `${id}`,
      ports: rules.inbound.flatMap(({ protocol, ports = "" }) => (protocol === "TCP" ? ports.split(",") : [])),
    })),
    keys: [],
  };
}

async function listHetzner({ env }: Tenant, prefix: string): Promise<Omit<Listed, "records">> {
  const api = new ApiClient("Hetzner", `${env.HCLOUD_ENDPOINT}`, `${env.HCLOUD_TOKEN}`);
  const list = async <Item extends { id: number; name: string }>(collection: string): Promise<Item[]> => {
    type Page = Record<string, Item[]> & { meta: { pagination: { next_page?: number } } };
    const all = await api.list(`/${collection}`, (page: Page) => [
      page[collection] ?? [],
      page.meta.pagination.next_page ?? 1,
    ]);
    return all.filter(({ name }) => name.startsWith(prefix));
  };
  return {
    instances: (await list<Hetzner.Server>("servers")).map(({ id, status, server_type, image, public_net }) => ({
      id: `${id}`,
      status,
      plan: server_type.name,
      image: image.name ?? undefined,
      ipv4: public_net.ipv4?.ip,
      firewalls: public_net.firewalls.map((firewall) => `${firewall.id}`),
    })),
    firewalls: (await list<Hetzner.Firewall>("firewalls")).map(({ id, rules }) => ({
      id: `${id}`,
      ports: rules.flatMap(({ protocol, port }) => (protocol === "tcp" ? (port ?? "") : [])),
    })),
    keys: (await list("ssh_keys")).map(({ id }) => ({ id: `${id}` })),
  };
}

async function listRecords({ env, baseDomain }: Tenant): Promise<Listed["records"]> {
  const api = new ApiClient("Cloudflare", `${env.CLOUDFLARE_BASE_URL}`, `${env.CLOUDFLARE_API_TOKEN}`);
  const [zone] = (await api.get<{ result: { id: string }[] }>(`/zones?name=${baseDomain}`)).body.result;
  return (await api.get<{ result: Listed["records"] }>(`/zones/${zone?.id}/dns_records`)).body.result;
}

export async function listClouds(tenant: Tenant, cloud = tenant.cloud, prefix = tenant.prefix): Promise<Listed> {
  const [servers, records] = await Promise.all([
    cloud === "linode" ? listLinode(tenant, prefix) : listHetzner(tenant, prefix),
    listRecords(tenant),
  ]);
  return { ...servers, records };
}
