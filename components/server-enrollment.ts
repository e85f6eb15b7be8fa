import * as pulumi from "@pulumi/pulumi";
import { InputError } from "../core/errors";
import { enrollment, type EnrolledHost, type Invitation } from "../enrollment/client";
import type { CloudServerSpec } from "../spec/types";
import { declareDynamic } from "./dynamic/declare";
import { nodeName, serverName } from "./resource-names";
import { type TenantContext, isRealUpdate, refuse } from "./tenant-context";

/** What must hold before the first connection to a server. */
export interface FirstContact {
  /** The key that it reported, if it has. */
  hostKey?: string;
  /** Throws unless the machine at its address is the one that enrolled. */
  verify(heldId: EnrolledHost["heldId"]): Promise<void>;
}

/** A created server's part in `enrollment: required`. */
export interface ServerEnrollment {
  /** Only in a real update, and while a window could mint its token. */
  joinScript: pulumi.Output<string | undefined>;
  /** Activates the token in `joinScript`, and revokes the node of the server that this one replaces. Once in a run. */
  mint(): Promise<void>;
  expectContact(host: pulumi.Output<string>, ports: pulumi.Output<number[]>): pulumi.Output<FirstContact>;
}

/**
 * Only the engine knows whether it will create an instance, and it asks for the user-data first. So each run puts a new,
 * inactive token in the user-data. A hook activates it (`mint`) only if the instance is about to be created.
 */
export function declareServerEnrollment(context: TenantContext, server: CloudServerSpec): ServerEnrollment {
  const { env } = process;
  const { slug, sshPort } = context.publicSpec;
  const { label } = server;
  const name = `${serverName(context.name, label)}-${server.cloud}`;
  const node = context.id.apply((id) => nodeName(slug, server, id));
  const membership = declareDynamic("Membership", name, { node }, context.options);
  const record = (event: string, fields: Record<string, unknown>): Promise<unknown> =>
    context.log().append({ kind: "enrollment", event, server: label, ...fields });

  let drafted: { node: string; invitation: Invitation | InputError };
  // By way of the user-data, the instance depends on the membership.
  const joinScript = pulumi.all([node, membership.id]).apply(async ([known]) => {
    if (!isRealUpdate()) return undefined;
    const mayReplace = context.allowReplace.includes(label);
    const what = `${mayReplace ? "replacing" : "adding"} the server ${label}`;
    const need = { what, mints: true, replaces: mayReplace };
    const invitation = await (await enrollment()).draftInvitation(env, need, sshPort).catch(refuse);
    drafted = { node: known, invitation };
    if (!(invitation instanceof InputError)) return invitation.script;
    // A replacement deletes the disk before `mint` could refuse.
    return mayReplace ? refuse(invitation) : undefined;
  });

  let minting: Promise<void> | undefined;
  const mint = async (): Promise<void> => {
    const { node, invitation } = drafted;
    if (invitation instanceof InputError) throw invitation;
    context.log().addSecrets([invitation.token]);
    const minted = await (await enrollment()).mintInvitation(env, invitation, node, { tenant: slug, server: label });
    await record("token-minted", { node, token_id: minted.id, expires_at: minted.expiresAt });
  };

  const expectContact = async (node: string, host: string, ports: number[]): Promise<FirstContact> => {
    if (!isRealUpdate()) return { verify: async () => undefined };
    const { reportedNode, verifyEnrolledHost } = await enrollment();
    // An error is ignored here, since a server that is already pinned needs no report. `verify` raises it where it matters.
    const reported = await reportedNode(env, node).catch(() => undefined);
    if (reported?.status === "revoked") {
      await pulumi.log.warn(`${label}: its node ${node} is revoked, so it is no member.`, context.options.parent);
    }
    const hostKey = reported?.sshHostKey;
    const verify = async (heldId: EnrolledHost["heldId"]): Promise<void> => {
      const { id } = await verifyEnrolledHost(env, { node, host, ports, hostKey, heldId });
      await record("pinned", { node, node_id: id, ssh_host_key: hostKey });
    };
    return { hostKey, verify };
  };

  return {
    joinScript,
    mint: () => (minting ??= mint()),
    expectContact: (host, ports) => pulumi.all([node, host, ports]).apply((known) => expectContact(...known)),
  };
}
