import { randomBytes } from "node:crypto";
import type { ApiClient } from "../http";
import { CAPTURE_MINUTES, type CloudImage, type Images, SHUTDOWN_MINUTES, createOnce } from "../images";
import {
  INTERFACE_GENERATION,
  installationTag,
  lackingScopes,
  listTagged,
  publicIpv4,
  tenantIdAmong,
  tenantTag,
} from "./api";

const IMAGE_TAG = "hiveforge-image";
/** Linode's published price. Its API lists none. */
const USD_A_GIGABYTE = 0.1;
const NOT_CAPTURED =
  "Linode dropped the image while it was being made. The usual cause is a disk that holds more than the account's limit for an image, which is 6 GB unless its support has raised it.";

interface Image {
  id: string;
  description: string | null;
  status: string;
  created: string;
  tags: string[];
  /** In megabytes: of one copy, and of those in all regions. */
  size: number;
  total_size?: number | null;
  regions?: { region: string }[];
}

function imageOf({ id, description, status, created, tags, size, total_size, regions }: Image): CloudImage {
  return {
    image: id,
    bakeId: tenantIdAmong(tags) ?? "",
    description: description ?? "",
    region: regions?.[0]?.region ?? null,
    ready: status === "available",
    createdAt: `${created}Z`,
    gigabytes: (total_size || size) / 1024,
  };
}

function create<Made extends { tags: string[] }>(
  client: ApiClient,
  path: string,
  bakeId: string,
  body: object,
): Promise<Made> {
  return createOnce(
    () => client.post<Made>(path, body),
    async () => (await listTagged<Made>(client, path, tenantTag(bakeId)))[0],
  );
}

async function shutDown(client: ApiClient, path: string): Promise<void> {
  const status = async (): Promise<string> => (await client.get<{ status: string }>(path)).body.status;
  const reach = (wanted: string, what: string): Promise<boolean> =>
    client.waitUntil({ what, minutes: SHUTDOWN_MINUTES }, async () => (await status()) === wanted);
  await reach("running", "finish starting the builder");
  await createOnce<unknown>(
    () => client.post(`${path}/shutdown`, {}),
    async () => (await status()) !== "running" || undefined,
  );
  await reach("offline", "shut the builder down");
}

export const linodeImages: Images = {
  idPattern: /^private\/\d+$/,
  checkToken: (client) => lackingScopes(client, ["images:read_write"]),

  async hardwareOf(client, plan) {
    return { architecture: "x86", disk: (await client.get<{ disk: number }>(`/linode/types/${plan}`)).body.disk };
  },

  async createBuilder(client, { id, installation, label, region, plan, image, publicKey, userData }) {
    type Made = { id: number; tags: string[]; ipv4: string[] };
    const tags = ["hiveforge", tenantTag(id), ...(installation ? [installationTag(installation)] : [])];
    const ssh = { label: "ssh", action: "ACCEPT", protocol: "TCP", ports: "22", addresses: { ipv4: ["0.0.0.0/0"] } };
    const firewall = await create<Made>(client, "/networking/firewalls", id, {
      label,
      tags,
      rules: { inbound_policy: "DROP", outbound_policy: "ACCEPT", inbound: [ssh] },
    });
    const instance = await create<Made>(client, "/linode/instances", id, {
      ...{ label, tags, region, image, type: plan, firewall_id: firewall.id },
      interface_generation: INTERFACE_GENERATION,
      // Linode insists on one. Nobody learns it, and sealing takes it off the disk.
      root_pass: `Aa1-${randomBytes(30).toString("base64url")}`,
      authorized_keys: [publicKey],
      metadata: { user_data: Buffer.from(userData).toString("base64") },
    });
    const addresses = await client.waitUntil(
      { what: "give the builder an address", minutes: SHUTDOWN_MINUTES },
      async () => {
        const { ipv4 } = (await client.get<Made>(`/linode/instances/${instance.id}`)).body;
        return ipv4.length > 0 && ipv4;
      },
    );
    return { id: `${instance.id}`, ipv4: publicIpv4(addresses) };
  },

  async capture(client, builder, { bakeId, label, description }) {
    const path = `/linode/instances/${builder.id}`;
    await shutDown(client, path);
    const disks = (await client.get<{ data: { id: number; filesystem: string }[] }>(`${path}/disks`)).body.data;
    const disk = disks.find(({ filesystem }) => /^ext[34]$/.test(filesystem));
    if (!disk)
      throw new Error("Linode captures only ext3 and ext4 disks, and the builder has none. Use another image.");
    const { id } = await create<Image>(client, "/images", bakeId, {
      ...{ label, description, disk_id: disk.id, tags: [IMAGE_TAG, tenantTag(bakeId)] },
      // Without it, a server from this image could be given no user-data.
      cloud_init: true,
    });
    return client.waitUntil({ what: "finish the image", minutes: CAPTURE_MINUTES }, async () => {
      const image = await client.find<Image>(`/images/${id}`);
      if (!image) throw new Error(NOT_CAPTURED);
      return image.status === "available" && imageOf(image);
    });
  },

  list: async (client) => (await listTagged<Image>(client, "/images", IMAGE_TAG)).map(imageOf),
  remove: (client, image) => client.delete(`/images/${image}`),
  monthlyRate: async () => ({ amount: USD_A_GIGABYTE, currency: "USD" }),
};
