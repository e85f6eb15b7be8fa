/**
 * A plugin writes a resource's tags, or a firewall's rules, as one list, and would drop what an operator has added in the
 * cloud's console. So the program reads those lists from the cloud's API, and changes only its own part of them.
 */
import * as pulumi from "@pulumi/pulumi";
import { clientOf } from "../../clouds";
import type { Cloud } from "../../clouds/cloud";
import type { ApiClient } from "../../clouds/http";
import { valueOf } from "../../engine/output-value";
import { underMocks } from "../../engine/sdk-internals";
import { isCloudLabel } from "../../spec/slug";
import { isRealUpdate, refuse } from "../tenant-context";

type Setting = pulumi.Output<string | undefined> | string | undefined;

/**
 * A client for the account that the plugin uses. There is none under mocks, or without a token.
 * @param settings The provider's own settings, each under the variable that it overrides.
 */
export async function programClient(cloud: Cloud, settings: Record<string, Setting>): Promise<ApiClient | undefined> {
  if (underMocks()) return undefined;
  const env = { ...process.env };
  for (const [variable, setting] of Object.entries(settings)) env[variable] = (await valueOf(setting)) || env[variable];
  return clientOf(cloud, env);
}

/** What the cloud lists for the tenant as the run begins. */
export function listedNow<Item>(
  client: Promise<ApiClient | undefined>,
  tenantId: pulumi.Output<string>,
  list: (client: ApiClient, tenantId: string) => Promise<Item[]>,
): pulumi.Output<Item[]> {
  return tenantId.apply(async (id): Promise<Item[]> => {
    const api = await client;
    return api ? list(api, id).catch(refuse) : [];
  });
}

/** A resource's id, once `mark` has brought hiveforge's own marks on it up to date. A preview changes nothing. */
export function afterMarking<Inputs>(
  id: pulumi.Output<string>,
  client: Promise<ApiClient | undefined>,
  inputs: Inputs,
  mark: (client: ApiClient, id: string, inputs: pulumi.Unwrap<Inputs>) => Promise<unknown>,
): pulumi.Output<string> {
  if (!isRealUpdate()) return id;
  const known = pulumi.output(inputs) as pulumi.Output<unknown>;
  return pulumi.all([id, known]).apply(async ([knownId, knownInputs]) => {
    const api = await client;
    if (api) await mark(api, knownId, knownInputs as pulumi.Unwrap<Inputs>).catch(refuse);
    return knownId;
  });
}

/** A name that hiveforge gave follows the spec, and one that an operator gave stays. */
export const nameToKeep = (present: string, wanted: string): string => (isCloudLabel(present) ? wanted : present);
