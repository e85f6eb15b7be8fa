import { isDeepStrictEqual } from "node:util";
import type { Problem } from "../../core/errors";
import type { CloudServerSpec } from "../../spec/types";
import { type ApiClient, isRefusedToken } from "../http";
import { instancePath, lackingScopes, listAll } from "./api";
import { linodeImages } from "./images";

export const ALLOW_LEGACY_INTERFACES =
  "hiveforge's servers need Configuration Profile Interfaces. In Cloud Manager's account settings, set \"Interfaces for new Linodes\" to a choice that allows them.";

interface Instance {
  type: string;
  interface_generation?: string;
}

type Fields = Record<string, unknown>;
type Disk = { label: string; size: number };
type Config = Fields & { devices: Record<string, { volume_id?: number | null } | null> };

const noSuchPlan = (plan: string): string => `Linode has no plan "${plan}". \`linode-cli linodes types\` names them.`;

async function problemWithImage(client: ApiClient, id: string): Promise<string | undefined> {
  const isPrivate = linodeImages.idPattern.test(id);
  const [lacking] = isPrivate ? await lackingScopes(client, ["images:read_only"]) : [];
  if (lacking) return `"${id}" is private, and the token lacks ${lacking}. Make one that has it.`;
  // A token with no scope for images may be refused a public one, which anyone without a token can read.
  const reader = isPrivate ? client : client.anonymous();
  const image = await reader.find<{ status?: string; capabilities?: string[] }>(`/images/${id}`);
  const others = `Use linode/debian13, linode/debian12 or one of \`hiveforge bake --list\`.`;
  if (!image) return `${isPrivate ? "This Linode account" : "Linode"} has no image "${id}". ${others}`;
  if (isPrivate && image.status !== "available")
    return `"${id}" is not ready: it is ${image.status}. Wait until it is available.`;
  return image.capabilities?.includes("cloud-init") ? undefined : `"${id}" does not run cloud-init. ${others}`;
}

/** A token need not be able to read this. Linode then refuses the order itself, and bills nothing. */
async function forbidsLegacyInterfaces(client: ApiClient): Promise<boolean> {
  try {
    const settings = await client.find<{ interfaces_for_new_linodes?: string }>("/account/settings");
    return settings?.interfaces_for_new_linodes === "linode_only";
  } catch (error) {
    if (isRefusedToken(error)) return false;
    throw error;
  }
}

export async function checkServer(client: ApiClient, server: CloudServerSpec): Promise<Problem[]> {
  const find = (path: string): Promise<{ capabilities?: string[] } | undefined> => client.find(path);
  const [region, plan, imageProblem, isForbidden] = await Promise.all([
    find(`/regions/${server.region}`),
    find(`/linode/types/${server.plan}`),
    problemWithImage(client, server.image),
    forbidsLegacyInterfaces(client),
  ]);
  const problems: Problem[] = [];
  const refuse = (path: string, message: string): void => void problems.push({ path, message });
  if (isForbidden) refuse("cloud", `This Linode account allows only Linode Interfaces. ${ALLOW_LEGACY_INTERFACES}`);
  if (!region) refuse("region", `Linode has no region "${server.region}". \`linode-cli regions list\` names them.`);
  else if (!region.capabilities?.includes("Metadata")) {
    refuse("region", `"${server.region}" cannot give a server its cloud-init data. Choose a region with Metadata.`);
  }
  if (!plan) refuse("plan", noSuchPlan(server.plan));
  if (imageProblem) refuse("image", imageProblem);
  return problems;
}

/** Every update by the plugin writes the instance's configuration profiles anew, after it has stopped the instance. */
async function profileObstacle(client: ApiClient, instance: Instance, configs: Config[]): Promise<string | undefined> {
  if (instance.interface_generation === "linode") {
    return "It has been upgraded to Linode Interfaces, and Linode's plugin cannot update such a server. Resize it in Linode's console, then name its new plan in the spec.";
  }
  const hasVolume = configs.some(({ devices }) => Object.values(devices).some((device) => device?.volume_id));
  const [lacking] = hasVolume ? await lackingScopes(client, ["volumes:read_only"]) : [];
  return lacking && `It has a volume, so an update needs a token with ${lacking}. Make one that has it.`;
}

async function resizeObstacle(
  client: ApiClient,
  id: string,
  instance: Instance,
  plan: string,
): Promise<string | undefined> {
  const [type, disks, configs] = await Promise.all([
    client.find<{ disk: number }>(`/linode/types/${plan}`),
    listAll<Disk>(client, `${instancePath(id)}/disks`),
    listAll<Config>(client, `${instancePath(id)}/configs`),
  ]);
  if (!type) return noSuchPlan(plan);
  const needed = disks.reduce((sum, { size }) => sum + size, 0);
  if (type.disk >= needed) return profileObstacle(client, instance, configs);
  const [has, room] = [Math.ceil(needed / 1024), Math.floor(type.disk / 1024)];
  return `The server's disks take ${has} GB, and ${plan} has ${room}. Choose a plan with at least ${has} GB, or shrink the disk in Linode's console first.`;
}

export async function checkResize(client: ApiClient, id: string, plan: string): Promise<Problem[] | undefined> {
  const instance = await client.find<Instance>(instancePath(id));
  if (!instance) return undefined;
  const message = instance.type === plan ? undefined : await resizeObstacle(client, id, instance, plan);
  return message ? [{ path: "plan", message }] : [];
}

/** What the plugin writes back of a disk or a profile. Its state has these in camel case, and the API in snake case. */
const WRITTEN = new Set(
  `label size comments kernel memorylimit rootdevice runlevel virtmode helpers updatedbdisabled distro modulesdep network
  devtmpfsautomount devices sda sdb sdc sdd sde sdf sdg sdh diskid volumeid interfaces purpose ipamaddress subnetid primary
  ipranges ipv4 vpc nat11`.split(/\s+/),
);

/** Every written value that is set, as `path=value`, so that the state's form and the API's can be compared. */
function settingsIn(value: unknown, path = ""): string[] {
  if (!value) return [];
  if (typeof value !== "object") return [`${path}=${value as string}`];
  return Object.entries(value)
    .map(([key, inner]) => [key.replaceAll("_", "").toLowerCase(), inner] as const)
    .filter(([key]) => Array.isArray(value) || WRITTEN.has(key))
    .flatMap(([key, inner]) => settingsIn(inner, `${path}/${key}`))
    .sort();
}

/** The plugin takes the plan, the disks and the profiles from the state, and would detach a volume that is not there yet. */
export async function updateObstacle(client: ApiClient, id: string, stored: Fields): Promise<string | undefined> {
  const [{ body: instance }, disks, configs] = await Promise.all([
    client.get<Instance>(instancePath(id)),
    listAll<Disk>(client, `${instancePath(id)}/disks`),
    listAll<Config>(client, `${instancePath(id)}/configs`),
  ]);
  const differs = (known: unknown, now: unknown): boolean =>
    known !== undefined && !isDeepStrictEqual(settingsIn(known), settingsIn(now));
  if (differs(stored.type, instance.type) || differs(stored.disks, disks) || differs(stored.configs, configs)) {
    return "Its plan, disks or configuration were changed in Linode's console, and this update would undo that. Run `pulumi up --refresh`.";
  }
  return profileObstacle(client, instance, configs);
}
