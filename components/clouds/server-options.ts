import * as pulumi from "@pulumi/pulumi";
import type { ApiClient } from "../../clouds/http";
import { mapValues } from "../../core/data";
import { messageOf } from "../../core/errors";
import { valueOf } from "../../engine/output-value";
import { underMocks } from "../../engine/sdk-internals";
import { isRealUpdate, refuse } from "../tenant-context";
import type { CloudResources, CloudTenant, ServerRequest } from "./types";

/** A server as its cloud lists it. */
export interface ListedServer {
  id: number;
  name: string;
  addresses: string[];
  region: string;
  /** Each id by which a spec can name its image. */
  images: string[];
}

/** A tenant's instances, as the cloud lists them. */
interface ServerListing {
  /** Asked once, for all servers. No instance changes before its own server has read this. */
  beforeChanges(): Promise<ListedServer[]>;
  now(): Promise<ListedServer[]>;
}

export function serverListing(
  client: Promise<ApiClient | undefined>,
  tenantId: pulumi.Output<string>,
  list: (client: ApiClient, tenantId: string) => Promise<ListedServer[]>,
): ServerListing {
  let first: Promise<ListedServer[]> | undefined;
  const now = async (): Promise<ListedServer[]> => {
    const api = await client;
    return api ? list(api, `${await valueOf(tenantId)}`) : [];
  };
  return { now, beforeChanges: () => (first ??= now()) };
}

/** What `serverOptions` must know about one cloud's server resource. */
export interface ServerTraits {
  client: Promise<ApiClient | undefined>;
  listing: ServerListing;
  /** The instance's name in the cloud. */
  name: string;
  /** The ids of the instances that the server's firewall applies to. They identify one that an operator has renamed. */
  behindFirewall: pulumi.Output<number[]>;
  /** What the instance needs of other resources, such as its firewall's id. */
  needs: pulumi.Output<string>[];
  /** The inputs whose change would make the plugin replace the server. */
  firstBoot: [userData: string, ...others: string[]];
  /** The inputs that the plugin would reset, though they can be set in the cloud's console and not in a spec. */
  operatorInputs: string[];
  /** Why the plugin may not update the server from these stored outputs, if it may not. */
  updateObstacle?(client: ApiClient, id: string, stored: Record<string, unknown>): Promise<string | undefined>;
}

/** A hook gets a secret, such as a Linode's disks, as an Output. A refresh wraps it once more. */
async function revealed(values: Record<string, unknown>): Promise<Record<string, unknown>> {
  const { isRpcSecret, unwrapRpcSecret } = pulumi.runtime;
  const unwrapped = (value: unknown): unknown => (isRpcSecret(value) ? unwrapped(unwrapRpcSecret(value)) : value);
  return mapValues((await valueOf(pulumi.output(values))) ?? {}, unwrapped);
}

/** A plugin stops a server before it finds out that it cannot finish an update, and plain Pulumi has no other check. */
function updateCheck(cloud: CloudResources, request: ServerRequest, traits: ServerTraits): pulumi.ResourceHook {
  return new pulumi.ResourceHook(`${request.name}-check-update`, async ({ id, oldOutputs = {}, newInputs = {} }) => {
    const client = await traits.client;
    if (!client) return;
    const [stored, inputs] = [await revealed(oldOutputs), await revealed(newInputs)];
    const plan = inputs[cloud.planInput];
    const isResize = !request.keepsPlan && plan !== stored[cloud.planInput];
    const obstacle =
      (isResize ? await cloud.api.checkResize(client, id, plan as string) : undefined)?.[0]?.message ??
      (await traits.updateObstacle?.(client, id, stored));
    if (obstacle) throw new Error(`${request.server.label} is left as it is. ${obstacle}`);
  });
}

/**
 * Runs the request's steps around a replacement. A delete hook would not do for `beforeReplace`: the engine takes that
 * from the stored resource, and then refuses a plain `pulumi destroy`. So the cloud is asked whether the server is about
 * to be replaced.
 */
function replacementOptions(
  request: ServerRequest,
  traits: ServerTraits,
): { dependsOn: pulumi.Output<pulumi.Resource[]>; beforeCreate: pulumi.ResourceHook } {
  const find = async (list: () => Promise<ListedServer[]>): Promise<ListedServer | undefined> => {
    const [all, ids] = await Promise.all([list(), valueOf(traits.behindFirewall)]);
    return all.find(({ name }) => name === traits.name) ?? all.find(({ id }) => ids?.includes(id));
  };
  // The server that is expected to stay, once `beforeReplace` has run for one that is not.
  const staying = pulumi
    .all([request.placement, request.userData, pulumi.all(traits.needs)])
    .apply(async ([{ region, image }]) => {
      const old = await find(traits.listing.beforeChanges).catch(refuse);
      if (!old || !request.mayReplace || (old.region === region && old.images.includes(image))) return old;
      await request
        .beforeReplace?.(old.addresses)
        .catch((error: unknown) => refuse(`${request.server.label} is left as it is. ${messageOf(error)}`));
      return undefined;
    });
  return {
    dependsOn: pulumi.unsecret(staying).apply(() => request.options.dependsOn ?? []) as pulumi.Output<
      pulumi.Resource[]
    >,
    beforeCreate: new pulumi.ResourceHook(`${request.name}-before-create`, async () => {
      const old = await valueOf(staying);
      if (old && !(await find(traits.listing.now))) await request.afterUnforeseenDelete?.(old.addresses);
      await request.beforeCreate?.();
    }),
  };
}

/** Resource options that keep an edit from replacing a server, except a new region or image when `mayReplace` is set. */
export function serverOptions(
  cloud: CloudResources,
  tenant: CloudTenant,
  request: ServerRequest,
  traits: ServerTraits,
): pulumi.CustomResourceOptions {
  const { mayReplace, keepsPlan, options } = request;
  const replacement = isRealUpdate() ? replacementOptions(request, traits) : undefined;
  const [userData] = traits.firstBoot;
  const placement = Object.values(cloud.placement);
  return {
    ...options,
    dependsOn: replacement?.dependsOn ?? options.dependsOn,
    hooks: underMocks()
      ? undefined
      : {
          beforeCreate: replacement && [replacement.beforeCreate],
          beforeUpdate: [updateCheck(cloud, request, traits)],
        },
    // A provider may hand the user-data back as an output.
    ...(request.hasSecretUserData && { additionalSecretOutputs: [userData] }),
    protect: tenant.spec.protect || undefined,
    ignoreChanges: [
      ...traits.firstBoot,
      ...traits.operatorInputs,
      ...(mayReplace ? [] : placement),
      ...(keepsPlan ? [cloud.planInput] : []),
    ],
    replaceOnChanges: placement,
    // A server's label is unique in its account.
    deleteBeforeReplace: true,
  };
}
