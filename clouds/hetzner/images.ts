import type { ApiClient } from "../http";
import { CAPTURE_MINUTES, type CloudImage, type Images, SHUTDOWN_MINUTES, createOnce } from "../images";
import { INSTALLATION_LABEL, TENANT_LABEL, list, named } from "./api";

const IMAGE_LABEL = "hiveforge-image";
const LOCATION_LABEL = "hiveforge-location";

interface Image {
  id: number;
  description: string;
  status: string;
  created: string;
  labels: Record<string, string>;
  /** In gigabytes. */
  image_size: number | null;
}

interface Server {
  status: string;
  public_net: { ipv4: { ip: string } | null };
}

function imageOf({ id, description, status, created, labels, image_size }: Image): CloudImage {
  return {
    image: `${id}`,
    bakeId: labels[IMAGE_LABEL] ?? "",
    description,
    region: labels[LOCATION_LABEL] ?? null,
    ready: status === "available",
    createdAt: new Date(created).toISOString(),
    gigabytes: image_size ?? 0,
  };
}

async function listBaked(client: ApiClient): Promise<CloudImage[]> {
  const images = await list<Image>(client, "images", `type=snapshot&label_selector=${IMAGE_LABEL}`);
  return images.filter(({ labels }) => labels[IMAGE_LABEL]).map(imageOf);
}

async function serverOf(client: ApiClient, id: number | string): Promise<Server> {
  return (await client.get<{ server: Server }>(`/servers/${id}`)).body.server;
}

export const hetznerImages: Images = {
  idPattern: /^\d+$/,
  checkToken: async () => [],

  async hardwareOf(client, plan) {
    const type = await named<{ architecture: string; disk: number }>(client, "server_types", plan);
    if (!type) throw new Error(`Hetzner has no server type "${plan}".`);
    return type;
  },

  async createBuilder(client, { id, installation, label: name, region, plan, image, publicKey, userData }) {
    const labels = { [TENANT_LABEL]: id, ...(installation && { [INSTALLATION_LABEL]: installation }) };
    const create = <Kind extends string>(kind: Kind, body: object): Promise<number> =>
      createOnce(
        async () => (await client.post<Record<Kind, { id: number }>>(`/${kind}s`, { name, labels, ...body }))[kind].id,
        async () => (await named<{ id: number }>(client, `${kind}s`, name))?.id,
      );
    const key = await create("ssh_key", { public_key: publicKey });
    const ssh = { description: "ssh", direction: "in", protocol: "tcp", port: "22", source_ips: ["0.0.0.0/0"] };
    const firewall = await create("firewall", { rules: [ssh] });
    const server = await create("server", {
      ...{ location: region, server_type: plan, image, user_data: userData },
      ...{ ssh_keys: [key], firewalls: [{ firewall }] },
    });
    const ipv4 = await client.waitUntil({ what: "start the builder", minutes: SHUTDOWN_MINUTES }, async () => {
      const { status, public_net } = await serverOf(client, server);
      return status === "running" && (public_net.ipv4?.ip || undefined);
    });
    return { id: `${server}`, ipv4 };
  },

  async capture(client, builder, { bakeId, region, description }) {
    const actions = `/servers/${builder.id}/actions`;
    const isOff = async (): Promise<true | undefined> =>
      (await serverOf(client, builder.id)).status === "off" || undefined;
    await createOnce<unknown>(() => client.post(`${actions}/shutdown`, {}), isOff);
    await client.waitUntil({ what: "shut the builder down", minutes: SHUTDOWN_MINUTES }, isOff);
    const snapshot = { type: "snapshot", description, labels: { [IMAGE_LABEL]: bakeId, [LOCATION_LABEL]: region } };
    const { image: id } = await createOnce(
      async () => imageOf((await client.post<{ image: Image }>(`${actions}/create_image`, snapshot)).image),
      async () => (await listBaked(client)).find((image) => image.bakeId === bakeId),
    );
    return client.waitUntil({ what: "finish the snapshot", minutes: CAPTURE_MINUTES }, async () => {
      const image = (await client.find<{ image: Image }>(`/images/${id}`))?.image;
      if (image?.status === "creating") return undefined;
      if (image?.status === "available") return imageOf(image);
      throw new Error("Hetzner failed to make the snapshot. Bake again.");
    });
  },

  list: listBaked,
  remove: (client, image) => client.delete(`/images/${image}`),

  async monthlyRate(client) {
    type Pricing = { currency: string; image: { price_per_gb_month: { net: string } } };
    const { currency, image } = (await client.get<{ pricing: Pricing }>("/pricing")).body.pricing;
    return { amount: Number(image.price_per_gb_month.net), currency };
  },
};
