/** Asks the clouds what a tenant has. It goes by names, where the product goes by its tags and its stack. */
import { ApiClient } from "../../clouds/http";
import type { Tenant } from "./tenant";

export interface Listed {
  instances: { id: string; status: string; plan: string; image?: string; ipv4?: string; firewalls: string[] }[];
  /** With the TCP ports that each lets in. */
  firewalls: { id: string; ports: string[] }[];
  keys: { id: string }[];
  records: { id: string; name: string; type: string; content: string }[];
}

async function listLinode({ env, prefix }: Tenant): Promise<Omit<Listed, "records">> {
  const api = new ApiClient("Linode", `${env.LINODE_URL}/v4`, `${env.LINODE_TOKEN}`);
  const list = async <Item>(path: string): Promise<(Item & { id: number })[]> => {
    type Page = { data: (Item & { id: number; label: string })[]; pages: number };
    const all = await api.list(path, (page: Page) => [page.data, page.pages]);
    return all.filter(({ label }) => label.startsWith(prefix));
  };
  type Firewall = { entities: { id: number }[]; rules: { inbound: { protocol: string; ports?: string }[] } };
  const firewalls = await list<Firewall>("/networking/firewalls");
  const instances = await list<{ status: string; type: string; image: string; ipv4: string[] }>("/linode/instances");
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

async function listHetzner({ env, prefix }: Tenant): Promise<Omit<Listed, "records">> {
  const api = new ApiClient("Hetzner", `${env.HCLOUD_ENDPOINT}`, `${env.HCLOUD_TOKEN}`);
  const list = async <Item>(collection: string): Promise<(Item & { id: number })[]> => {
    type Page = Record<string, (Item & { id: number; name: string })[]> & {
      meta: { pagination: { next_page?: number } };
    };
    const all = await api.list(`/${collection}`, (page: Page) => [
      page[collection] ?? [],
      page.meta.pagination.next_page ?? 1,
    ]);
    return all.filter(({ name }) => name.startsWith(prefix));
  };
  type Server = {
    status: string;
    server_type: { name: string };
    image: { name: string } | null;
    public_net: { ipv4?: { ip: string }; firewalls: { id: number }[] };
  };
  return {
    instances: (await list<Server>("servers")).map(({ id, status, server_type, image, public_net }) => ({
      id: `${id}`,
      status,
      plan: server_type.name,
      image: image?.name,
      ipv4: public_net.ipv4?.ip,
      firewalls: public_net.firewalls.map((firewall) => `${firewall.id}`),
    })),
    firewalls: (await list<{ rules: { protocol: string; port?: string }[] }>("firewalls")).map(({ id, rules }) => ({
      id: `${id}`,
      ports: rules.flatMap(({ protocol, port = "" }) => (protocol === "tcp" ? port : [])),
    })),
    keys: (await list("ssh_keys")).map(({ id }) => ({ id: `${id}` })),
  };
}

async function listRecords({ env, baseDomain }: Tenant): Promise<Listed["records"]> {
  const api = new ApiClient("Cloudflare", `${env.CLOUDFLARE_BASE_URL}`, `${env.CLOUDFLARE_API_TOKEN}`);
  const [zone] = (await api.get<{ result: { id: string }[] }>(`/zones?name=${baseDomain}`)).body.result;
  return (await api.get<{ result: Listed["records"] }>(`/zones/${zone?.id}/dns_records`)).body.result;
}

export async function listClouds(tenant: Tenant): Promise<Listed> {
  const [servers, records] = await Promise.all([
    tenant.cloud === "linode" ? listLinode(tenant) : listHetzner(tenant),
    listRecords(tenant),
  ]);
  return { ...servers, records };
}
