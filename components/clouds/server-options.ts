import * as pulumi from "@pulumi/pulumi";
import type { ApiClient } from "../../remote/http";
import { mapValues } from "../../spec/data";
import { underMocks } from "../context";
import type { Cloud, CloudTenant, ServerRequest } from "./cloud";
import { valueOf } from "./console";

/** What a cloud tells about its kind of server. */
export interface ServerTraits {
  client: Promise<ApiClient | undefined>;
  /** The inputs whose change would make the plugin replace the server. */
  firstBoot: [userData: string, ...others: string[]];
  /** The inputs that the plugin would reset, though they can be set in the cloud's console and not in a spec. */
  console: string[];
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
function updateCheck(cloud: Cloud, request: ServerRequest, traits: ServerTraits): pulumi.ResourceHook {
  return new pulumi.ResourceHook(`${request.name}-check-update`, async ({ id, oldOutputs = {}, newInputs = {} }) => {
    const client = await traits.client;
    if (!client) return;
    const [stored, inputs] = [await revealed(oldOutputs), await revealed(newInputs)];
    const plan = inputs[cloud.planInput];
    const isResize = !request.keepsPlan && plan !== stored[cloud.planInput];
    const obstacle =
      (isResize ? await cloud.checkResize(client, id, plan as string) : undefined)?.[0]?.message ??
      (await traits.updateObstacle?.(client, id, stored));
    if (obstacle) throw new Error(`${request.server.label} is left as it is. ${obstacle}`);
  });
}

/** Options under which no edit replaces a server, apart from a `placement` input of one that may be replaced. */
export function serverOptions(
  cloud: Cloud,
  tenant: CloudTenant,
  request: ServerRequest,
  traits: ServerTraits,
): pulumi.CustomResourceOptions {
  const { mayReplace, keepsPlan, options, hooks } = request;
  const [userData] = traits.firstBoot;
  const placement = Object.values(cloud.placement);
  return {
    ...options,
    hooks: underMocks() ? undefined : { ...hooks, beforeUpdate: [updateCheck(cloud, request, traits)] },
    // A provider may hand the user-data back as an output.
    ...(hooks && { additionalSecretOutputs: [userData] }),
    protect: tenant.spec.protect || undefined,
    ignoreChanges: [
      ...traits.firstBoot,
      ...traits.console,
      ...(mayReplace ? [] : placement),
      ...(keepsPlan ? [cloud.planInput] : []),
    ],
    replaceOnChanges: placement,
    // A server's label is unique in its account.
    deleteBeforeReplace: true,
  };
}
