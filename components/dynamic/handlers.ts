import type { dynamic } from "@pulumi/pulumi";
import { randomUUID } from "node:crypto";
import { managedRunOf } from "../../core/managed-run";
import type { DynamicKind } from "../resource-names";
import { acceptedSpec } from "./accepted-spec";
import { auditEntry } from "./audit-entry";
import { existingServer } from "./existing-server";
import type { Handler } from "./handler";
import { healthy } from "./healthy";
import { installation } from "./installation-id";
import { jumpHost } from "./jump-host";
import { membership } from "./membership";
import { retiredKeys } from "./retired-keys";
import { sshPorts } from "./ssh-ports";
import { peers } from "./vpn-peers";

export const HANDLERS = {
  Peers: peers,
  RetiredKeys: retiredKeys,
  Charter: acceptedSpec,
  Installation: installation,
  Contact: existingServer,
  JumpHost: jumpHost,
  Membership: membership,
  SshPorts: sshPorts,
  AuditEntry: auditEntry,
  Healthy: healthy,
} satisfies Record<DynamicKind, unknown>;

/** Those of plain Pulumi load the spec's parser, which a run of the library need not wait for. */
async function handlerOf(kind: DynamicKind): Promise<Handler<object, object>> {
  const plain = managedRunOf(process.env) ? {} : (await import("./plain-pulumi.js")).PLAIN_PULUMI_HANDLERS;
  return { ...HANDLERS, ...plain }[kind] as unknown as Handler<object, object>;
}

/** The stub that is stored with each resource calls this. */
export function providerOf(kind: DynamicKind): dynamic.ResourceProvider<object, object> {
  // Outputs travel as a protobuf Struct, which has no `undefined`.
  const outputs = async (inputs: object, stored?: object): Promise<object> =>
    JSON.parse(JSON.stringify({ ...inputs, ...(await (await handlerOf(kind)).derive(inputs, stored)) }));
  return {
    check: async (last, given) => {
      const handler = await handlerOf(kind);
      const accepted = Object.keys(last).length > 0 ? last : undefined;
      const proposed = (accepted && handler.carryOver?.(accepted, given)) ?? given;
      const objections = (accepted && handler.objections?.(accepted, proposed)) ?? [];
      const reasons = objections.length > 0 ? objections : ((await handler.obstacles?.(proposed, accepted)) ?? []);
      return { inputs: proposed, failures: reasons.map((reason) => ({ property: "", reason })) };
    },
    diff: async (_id, stored, inputs) => ({ changes: await (await handlerOf(kind)).isStale(stored, inputs) }),
    create: async (inputs) => ({ id: randomUUID(), outs: await outputs(inputs) }),
    update: async (_id, stored, inputs) => ({ outs: await outputs(inputs, stored) }),
    delete: async (_id, stored) => (await handlerOf(kind)).deleted?.(stored),
  };
}
