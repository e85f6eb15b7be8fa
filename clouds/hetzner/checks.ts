import type { Problem } from "../../core/errors";
import type { CloudServerSpec } from "../../spec/types";
import type { ApiClient } from "../http";
import { findServer, list, named } from "./api";
import { hetznerImages } from "./images";

/** How long after its deprecation an image can still be ordered. */
const IMAGE_GRACE_MONTHS = 3;

type Deprecation = { unavailable_after: string } | null;

interface ServerType {
  name: string;
  architecture: string;
  disk: number;
  deprecation?: Deprecation;
  /** A type keeps its prices when it is sold out or retired, so only this says whether it can be ordered. */
  locations: { name: string; available?: boolean; deprecation?: Deprecation }[];
}

interface Image {
  name: string | null;
  status: string;
  architecture: string;
  disk_size: number;
  deprecated?: string | null;
}

interface Server {
  server_type: ServerType;
  location: { name: string };
  primary_disk_size: number;
}

const isPast = (deprecation?: Deprecation): boolean => Date.parse(`${deprecation?.unavailable_after}`) < Date.now();

/** Why a type cannot be ordered in a location, if it cannot. */
function shortageOf(type: ServerType, location: string): string | undefined {
  const offer = type.locations.find(({ name }) => name === location);
  if (!offer) return "does not offer";
  if (isPast(offer.deprecation) || isPast(type.deprecation)) return "has retired";
  return offer.available === false ? "is out of" : undefined;
}

/** @param fits Whether a type would do for this server. */
function choicesAt(types: ServerType[], location: string, fits: (type: ServerType) => boolean = () => true): string {
  const names = types.filter((type) => !shortageOf(type, location) && fits(type)).map(({ name }) => name);
  return names.length > 0
    ? `In ${location} you can have ${names.join(", ")}.`
    : `Nothing that fits can be had in ${location} now.`;
}

function isRetired({ deprecated }: Image): boolean {
  if (!deprecated) return false;
  const end = new Date(deprecated);
  return end.setUTCMonth(end.getUTCMonth() + IMAGE_GRACE_MONTHS) < Date.now();
}

async function problemWithImage(client: ApiClient, id: string, type?: ServerType): Promise<string | undefined> {
  const byId = hetznerImages.idPattern.test(id);
  // A name stands for one image of each architecture.
  const filter = `include_deprecated=true&architecture=${type?.architecture ?? "x86"}`;
  const image = byId
    ? (await client.find<{ image: Image }>(`/images/${id}`))?.image
    : (await list<Image>(client, "images", `${filter}&name=${encodeURIComponent(id)}`))[0];
  if (!image || isRetired(image)) {
    const stock = await list<Image>(client, "images", `${filter}&type=system`);
    const names = stock.filter((each) => each.name?.startsWith("debian-") && !each.deprecated).map(({ name }) => name);
    const cause = image ? "Hetzner has retired the" : `${byId ? "This Hetzner project" : "Hetzner"} has no`;
    return `${cause} image "${id}". Use ${names.join(", ")} or one of \`hiveforge bake --list\`.`;
  }
  if (image.status !== "available") return `"${id}" is not ready: it is ${image.status}. Wait until it is available.`;
  const fix = "Choose another plan, or bake an image for this one.";
  if (type && type.architecture !== image.architecture) {
    return `"${id}" is for ${image.architecture}, and ${type.name} is ${type.architecture}. ${fix}`;
  }
  if (type && type.disk < image.disk_size)
    return `"${id}" needs a disk of ${image.disk_size} GB, and ${type.name} has ${type.disk}. ${fix}`;
  return undefined;
}

const listTypes = (client: ApiClient): Promise<ServerType[]> => list(client, "server_types", "per_page=50");

export async function checkServer(client: ApiClient, { region, plan, image }: CloudServerSpec): Promise<Problem[]> {
  const [location, types] = await Promise.all([named(client, "locations", region), listTypes(client)]);
  const type = types.find(({ name }) => name === plan);
  const problems: Problem[] = [];
  const refuse = (path: string, ...sentences: string[]): void =>
    void problems.push({ path, message: sentences.join(" ").trim() });
  if (!location) refuse("region", `Hetzner has no location "${region}". \`hcloud location list\` names them.`);
  if (!type) refuse("plan", `Hetzner has no server type "${plan}".`, location ? choicesAt(types, region) : "");
  const shortage = location && type && shortageOf(type, region);
  if (type && shortage) {
    const elsewhere = type.locations.map(({ name }) => name).filter((name) => !shortageOf(type, name));
    const orElse = elsewhere.length > 0 ? `${plan} can be had in ${elsewhere.join(", ")}.` : "";
    refuse("plan", `Hetzner ${shortage} "${plan}" in ${region}.`, choicesAt(types, region), orElse);
  }
  const imageProblem = await problemWithImage(client, image, type);
  if (imageProblem) refuse("image", imageProblem);
  return problems;
}

function resizeObstacle(server: Server, plan: string, types: ServerType[]): string | undefined {
  const type = types.find(({ name }) => name === plan);
  if (!type) return `Hetzner has no server type "${plan}".`;
  const { location, primary_disk_size: disk, server_type: present } = server;
  const shortage = shortageOf(type, location.name);
  if (shortage) return `Hetzner ${shortage} "${plan}" in ${location.name}.`;
  if (type.architecture !== present.architecture) {
    return `The server is ${present.architecture}, and ${plan} is ${type.architecture}.`;
  }
  return type.disk < disk
    ? `The server's disk has ${disk} GB and cannot shrink, and ${plan} has ${type.disk}.`
    : undefined;
}

export async function checkResize(client: ApiClient, id: string, plan: string): Promise<Problem[] | undefined> {
  const [server, types] = await Promise.all([findServer<Server>(client, id), listTypes(client)]);
  if (!server) return undefined;
  if (server.server_type.name === plan) return [];
  const obstacle = resizeObstacle(server, plan, types);
  const fits = ({ architecture, disk }: ServerType): boolean =>
    architecture === server.server_type.architecture && disk >= server.primary_disk_size;
  return obstacle ? [{ path: "plan", message: `${obstacle} ${choicesAt(types, server.location.name, fits)}` }] : [];
}

/** The plugin takes the plan from the state, and would stop the server to give it the plan that it already has. */
export async function updateObstacle(
  client: ApiClient,
  id: string,
  stored: Record<string, unknown>,
): Promise<string | undefined> {
  const plan = (await findServer<Server>(client, id))?.server_type.name;
  if (plan === undefined || plan === stored.serverType) return undefined;
  return "Its plan was changed in Hetzner's console. Run `pulumi up --refresh`.";
}
