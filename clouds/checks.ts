import type { Problem } from "../core/errors";
import type { Environment } from "../core/home";
import type { CloudName, CloudServerSpec, TenantSpec } from "../spec/types";
import { CLOUDS, clientOf, cloudsOf, createdServers, tokenVariable } from ".";
import type { Cloud, Placement } from "./cloud";
import { isRefusedToken, type ApiClient } from "./http";

/** A server that a tenant has in a cloud. Without its instance's id, its disk and its protection are not checked. */
export interface RunningServer extends Placement {
  label: string;
  cloud: CloudName;
  id?: string;
}

export interface CheckOptions {
  signal?: AbortSignal;
  /** Whether a token that only reads is refused. @default true */
  mustWrite?: boolean;
}

/** What is wrong with a cloud's token. `findLacking` asks the cloud which of the needed rights it does not have. */
export async function tokenProblems(
  name: CloudName,
  env: Environment,
  findLacking: () => Promise<string[]>,
): Promise<Problem[]> {
  const cloud = CLOUDS[name];
  const path = `${tokenVariable(cloud, env)}`;
  try {
    const lacking = await findLacking();
    return lacking.length > 0
      ? [{ path, message: `This token lacks ${lacking.join(" and ")}. Make one that has it.` }]
      : [];
  } catch (error) {
    if (!isRefusedToken(error)) throw error;
    return [{ path, message: `${cloud.title} refused this token. Check that it is whole and has not expired.` }];
  }
}

/** Reports each server that its cloud protects from deletion. A run would otherwise delete everything but that server. */
export async function protectionProblems(
  toDelete: readonly Pick<RunningServer, "label" | "cloud" | "id">[],
  env: Environment,
  signal?: AbortSignal,
): Promise<Problem[]> {
  const checks = toDelete.map(async ({ label, cloud: name, id }) => {
    const cloud = CLOUDS[name];
    const client = clientOf(cloud, env, signal);
    if (!id || !client || !(await cloud.isProtected?.(client, id))) return [];
    const message = `${cloud.title} protects this server (id ${id}) from deletion, so it stays and is still billed. To delete it, turn its protection off in ${cloud.title}'s console first.`;
    return [{ path: `servers[${label}]`, message }];
  });
  return (await Promise.all(checks)).flat();
}

/** Turns paths among a server's own keys into paths in the spec. */
export function underServer({ label }: CloudServerSpec, problems: Problem[]): Problem[] {
  return problems.map((problem) => ({ ...problem, path: `servers[${label}].${problem.path}` }));
}

function keepsDisk(running: RunningServer, server: CloudServerSpec): boolean {
  return (["label", "cloud", "region", "image"] as const).every((key) => running[key] === server[key]);
}

/** Only new values are checked against the catalogue, since a running server may have an image or a plan that is retired. */
async function serverProblems(
  cloud: Cloud,
  client: ApiClient,
  server: CloudServerSpec,
  running: RunningServer | undefined,
): Promise<Problem[]> {
  if (!running) return cloud.checkServer(client, server);
  if (running.plan === server.plan) return [];
  if (running.id)
    return (await cloud.checkResize(client, running.id, server.plan)) ?? cloud.checkServer(client, server);
  return (await cloud.checkServer(client, server)).filter(({ path }) => path === "plan");
}

/** What would fail in changing the running servers to match the spec, by the clouds' listings. It skips a cloud with no token. */
export async function cloudProblems(
  spec: Pick<TenantSpec, "servers">,
  running: readonly RunningServer[],
  env: Environment,
  { signal, mustWrite = true }: CheckOptions = {},
): Promise<Problem[]> {
  const servers = createdServers(spec);
  const problemsOn = async (name: CloudName): Promise<Problem[]> => {
    const cloud = CLOUDS[name];
    const client = clientOf(cloud, env, signal);
    if (!client) return [];
    const refusals = await tokenProblems(name, env, async () => {
      const lacking = await cloud.checkToken(client);
      return mustWrite ? lacking : [];
    });
    if (refusals.length > 0) return refusals;
    const checks = servers
      .filter((server) => server.cloud === name)
      .map(async (server) => {
        const kept = running.find((each) => keepsDisk(each, server));
        return underServer(server, await serverProblems(cloud, client, server, kept));
      });
    const toDelete = running.filter(
      (each) => each.cloud === name && !servers.some((server) => keepsDisk(each, server)),
    );
    return (await Promise.all([...checks, protectionProblems(toDelete, env, signal)])).flat();
  };
  const names = new Set([...cloudsOf(spec), ...running.map(({ cloud }) => cloud)]);
  return (await Promise.all([...names].map(problemsOn))).flat();
}
