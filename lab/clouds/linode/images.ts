import { z } from "zod";
import { found, rateLimit, ApiError, type Call, type Routes } from "../api";
import { machineOf, snapshotOf, type Account, type Instance, type PrivateImage } from "./account";
import { IMAGES } from "./catalog";
import { invalid, list, parse, sized, timestamp } from "./conventions";
import { scopesOf } from "./scopes";
import { disksOf } from "./storage";

/** An account's limits until support raises them. */
const MAX_IMAGES = 25;
const MAX_MEGABYTES = 6144;

const PUBLIC_IMAGES = IMAGES.map(({ name, description }) => ({
  id: name,
  label: description,
  is_public: true,
  deprecated: false,
  status: "available",
  capabilities: ["cloud-init"],
  tags: [],
}));

const capture = z.object({
  disk_id: z.int(),
  label: sized(1, 50).optional(),
  description: z.string().default(""),
  cloud_init: z.boolean().default(false),
  tags: z.array(sized(3, 100)).default([]),
});

/** A capture that fails, as one that is too large does, takes its image out of the listing. */
async function fill(account: Account, image: PrivateImage, instance: Instance): Promise<void> {
  const size = await account.machines.snapshot(machineOf(instance), snapshotOf(image)).catch(() => Infinity);
  if (size > MAX_MEGABYTES) account.images.delete(image.id);
  if (!account.images.has(image.id)) return account.machines.removeSnapshot(snapshotOf(image));
  const regions = [{ region: instance.region, status: "available" }];
  Object.assign(image, { status: "available", size, total_size: size, regions });
}

function create(account: Account, body: unknown): PrivateImage {
  const wanted = parse(capture, body);
  const diskIn = (instance: Instance): string | undefined =>
    disksOf(account, instance).find(({ id }) => id === wanted.disk_id)?.filesystem;
  const instance = [...account.instances.values()].find(diskIn);
  if (!instance) throw invalid("disk_id", "Disk not found");
  if (diskIn(instance) !== "ext4") throw invalid("disk_id", "Only ext3 and ext4 disks can be captured");
  if (account.images.size >= MAX_IMAGES) throw new ApiError(400, "Account image limit reached");
  const image: PrivateImage = {
    id: `private/${account.nextId()}`,
    label: wanted.label ?? instance.label,
    description: wanted.description,
    type: "manual",
    is_public: false,
    status: "creating",
    capabilities: wanted.cloud_init ? ["cloud-init"] : [],
    tags: wanted.tags,
    size: 0,
    total_size: 0,
    regions: [],
    created: timestamp(),
  };
  account.images.set(image.id, image);
  account.suites.set(image, account.suites.get(instance));
  fill(account, image, instance).catch(console.error);
  return { ...image };
}

export function imageRoutes(account: Account, token: string): Routes {
  const countListing = rateLimit({ requests: 20, seconds: 60 });
  const visibleTo = (call: Call): { id: string }[] => [
    ...PUBLIC_IMAGES,
    ...(scopesOf(call, token) ? account.images.values() : []),
  ];
  return {
    "GET /images": (call) => {
      countListing();
      return list(call, visibleTo(call));
    },
    // The slash in an image's id may come as it is or escaped.
    "GET /images/(.+)": (call, id) => ({ body: found(visibleTo(call).find((image) => image.id === id)) }),
    "POST /images": ({ body }) => ({ body: create(account, body) }),
    "DELETE /images/(.+)": async (_, id) => {
      if (PUBLIC_IMAGES.some((image) => image.id === id)) throw new ApiError(403, "Unauthorized");
      const image = found(account.images.get(id));
      account.images.delete(id);
      if (image.status === "available") await account.machines.removeSnapshot(snapshotOf(image));
      return { body: {} };
    },
  };
}
