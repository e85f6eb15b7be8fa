import * as pulumi from "@pulumi/pulumi";
import type { CloudName } from "../../spec/types";
import { hetznerResources } from "./hetzner/resources";
import { linodeResources } from "./linode/resources";
import type { CloudResources } from "./types";

export const CLOUD_RESOURCES: Record<CloudName, CloudResources> = {
  linode: linodeResources,
  hetzner: hetznerResources,
};

/** Each cloud's token from the stack's configuration, under the variable that it overrides. */
export function configuredTokens(): pulumi.Output<Record<string, string | undefined>> {
  const tokens: Record<string, pulumi.Output<string> | undefined> = {};
  for (const { api, plugin } of Object.values(CLOUD_RESOURCES)) {
    tokens[api.tokenVariables[0]] = new pulumi.Config(plugin.name).getSecret("token");
  }
  return pulumi.output(tokens);
}
