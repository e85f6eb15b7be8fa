import { CLOUDS, clientOf } from "../../clouds";
import { CloudflareApi } from "../../clouds/dns/cloudflare";
import type { Owned } from "../../clouds/owned";
import { messageOf } from "../../core/errors";
import type { Environment } from "../../core/home";
import type { Service } from "../shared/cloud-inventory";
import type { Leftover } from "../types";
import type { SweepResult } from "./types";

/** DNS first, since a name must not outlive its address. */
export const SERVICES = ["cloudflare", ...Object.keys(CLOUDS)] as Service[];

export const keyOf = ({ cloud, kind, id }: Leftover): string => `${cloud} ${kind} ${id}`;

function taggedIn(service: Service, installation: string, env: Environment): Promise<Owned[]> | undefined {
  if (service === "cloudflare") return CloudflareApi.from(env)?.tagged(installation);
  const client = clientOf(CLOUDS[service], env);
  return client && CLOUDS[service].tagged(client, installation);
}

/** All that carries one of these tags in the clouds that have a token, in an order in which it can be deleted. */
export async function listTagged(
  services: readonly Service[],
  installations: readonly string[],
  env: Environment,
): Promise<{ tagged: Owned[]; unreachable: SweepResult["unreachable"] }> {
  const unreachable: SweepResult["unreachable"] = [];
  const listings = services.map((cloud) =>
    Promise.all(installations.map(async (installation) => (await taggedIn(cloud, installation, env)) ?? [])).catch(
      (error: unknown) => {
        unreachable.push({ cloud, reason: messageOf(error) });
        return [];
      },
    ),
  );
  // A listing that grows between two pages shows an item twice.
  const tagged = new Map((await Promise.all(listings)).flat(2).map((item) => [keyOf(item), item]));
  return { tagged: [...tagged.values()], unreachable };
}
