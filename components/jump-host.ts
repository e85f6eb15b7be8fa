import * as pulumi from "@pulumi/pulumi";
import { messageOf } from "../core/errors";
import { valueOf } from "../engine/output-value";
import type { ExistingServerSpec } from "../spec/types";
import type { Jump } from "../ssh/client";
import { pinnedJump } from "../ssh/logins";
import { declareDynamic } from "./dynamic/declare";
import { type ExistingServerInputs, readHostKey } from "./dynamic/existing-server";
import { serverName } from "./resource-names";
import { type TenantContext, isRealUpdate } from "./tenant-context";

/** The way through a server's jump host, once its host key is pinned. It is secret. */
export function declareJumpHost(
  context: TenantContext,
  { label, ssh: { jump } }: ExistingServerSpec,
): pulumi.Output<Jump | undefined> | undefined {
  if (!jump) return undefined;
  const { host, port, hostKey } = jump;
  const pin = declareDynamic("JumpHost", serverName(context.name, label), { host, port, hostKey }, context.options);
  return pulumi
    .all([context.secretSpec, pin.pinnedKey])
    .apply(([{ spec }, pinnedKey]) => pinnedJump(label, [spec], { host, port, pinnedKey }));
}

/**
 * Asks a server for its host key through the jump host. The program does, as it logs in there anyway. The answer
 * depends on no resource, so that rolling back a new secret does not take the server's pin with it.
 */
export async function seenThrough(
  jump: pulumi.Output<Jump | undefined>,
  server: Pick<ExistingServerInputs, "ports" | "mayBeStarting" | "hostKey"> & { host?: pulumi.Input<string> },
): Promise<ExistingServerInputs["seen"]> {
  if (!isRealUpdate() || !server.host || (server.hostKey && !server.mayBeStarting)) return undefined;
  return readHostKey(server, `${await valueOf(pulumi.output(server.host))}`, await valueOf(jump)).then(
    (hostKey) => ({ hostKey }),
    (error: unknown) => ({ error: messageOf(error) }),
  );
}
