import { CLOUDS, clientOf, cloudsOf, createdServers } from "../../clouds";
import { tokenProblems, underServer } from "../../clouds/checks";
import type { ApiClient } from "../../clouds/http";
import type { Images } from "../../clouds/images";
import { InputError, type Problem, refuseAny } from "../../core/errors";
import type { Environment } from "../../core/home";
import { type Recipe, recipeOf } from "../../host/phases/bake";
import { servesHttps } from "../../spec/roles";
import type { CloudName, CloudServerSpec, TenantSpec } from "../../spec/types";
import { missingTokens } from "../shared/cloud-inventory";
import { baseIn } from "./labels";

/** One image to make. */
export interface Job extends Pick<CloudServerSpec, "cloud" | "region" | "plan" | "image"> {
  slug: string;
  servers: string[];
  recipe: Recipe;
}

export function requireClient(cloud: CloudName, env: Environment, signal?: AbortSignal): ApiClient {
  const client = clientOf(CLOUDS[cloud], env, signal);
  if (!client) throw new InputError(missingTokens([cloud], env));
  return client;
}

async function bakeTokenProblems(name: CloudName, env: Environment, signal?: AbortSignal): Promise<Problem[]> {
  const [cloud, client] = [CLOUDS[name], requireClient(name, env, signal)];
  return tokenProblems(name, env, async () => [
    ...(await cloud.checkToken(client)),
    ...(await cloud.images.checkToken(client)),
  ]);
}

/** A server that names a baked image is baked anew from what that one came from, so that nothing old is carried along. */
async function onBaseImages(client: ApiClient, images: Images, servers: CloudServerSpec[]): Promise<CloudServerSpec[]> {
  const baked = servers.some(({ image }) => images.idPattern.test(image)) ? await images.list(client) : [];
  return servers.map((server) => {
    const description = baked.find(({ image }) => image === server.image)?.description;
    return { ...server, image: baseIn(description ?? "") ?? server.image };
  });
}

async function jobsOn(name: CloudName, spec: TenantSpec, client: ApiClient): Promise<Job[]> {
  const cloud = CLOUDS[name];
  const wanted = createdServers(spec).filter((server) => server.cloud === name);
  const servers = await onBaseImages(client, cloud.images, wanted);
  const checks = servers.map(async (server) => underServer(server, await cloud.checkServer(client, server)));
  const problems = (await Promise.all(checks)).flat();
  refuseAny(problems);

  const groups = new Map<string, { builder: CloudServerSpec; disk: number; members: CloudServerSpec[] }>();
  for (const server of servers) {
    const { architecture, disk } = await cloud.images.hardwareOf(client, server.plan);
    // A server with no containers gets no Docker and no Caddy from its image either.
    const key = `${server.image} ${architecture} ${servesHttps(server.role)}`;
    const group = groups.get(key) ?? { builder: server, disk, members: [] };
    groups.set(key, {
      ...group,
      ...(disk < group.disk && { builder: server, disk }),
      members: [...group.members, server],
    });
  }
  return [...groups.values()].map(({ builder: { region, plan, image }, members }) => ({
    ...{ cloud: name, region, plan, image, slug: spec.slug },
    servers: members.map(({ label }) => label),
    recipe: recipeOf(spec, members),
  }));
}

/** As few images as will serve the spec's servers. Refuses, before anything is billed, all that is known to fail. */
export async function planJobs(spec: TenantSpec, env: Environment, signal?: AbortSignal): Promise<Job[]> {
  const clouds = cloudsOf(spec);
  if (clouds.length === 0) {
    throw InputError.at("servers", "All of these exist already, and an image is for a server that hiveforge creates.");
  }
  const missing = missingTokens(clouds, env);
  const problems =
    missing.length > 0
      ? missing
      : (await Promise.all(clouds.map((name) => bakeTokenProblems(name, env, signal)))).flat();
  refuseAny(problems);
  return (await Promise.all(clouds.map((name) => jobsOn(name, spec, requireClient(name, env, signal))))).flat();
}
