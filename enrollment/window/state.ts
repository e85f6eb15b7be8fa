import { actorOf } from "../../audit/author";
import { auditKeys, requireAuditKey } from "../../audit/key";
import type { Environment } from "../../core/home";
import { deliver } from "../maintainer/deliver";
import { loadOrganisation } from "../organisation/file";
import { stateFolder } from "../paths";
import { type NodeRecord, type StateOptions, revokeNode } from "../state";
import { NodeStore } from "../state/store";

export function stateOf(env: Environment): StateOptions {
  const folder = stateFolder(env, loadOrganisation(env));
  return {
    folder,
    auditKey: requireAuditKey(env, { create: true }),
    auditKeys: () => auditKeys(env),
    actor: actorOf(env),
  };
}

/** It takes no token: cutting a node off must not wait for one. */
export async function revokeWhileShut(env: Environment, name: string): Promise<NodeRecord> {
  const state = stateOf(env);
  const node = await revokeNode(state, name);
  await deliver(new NodeStore(state));
  return node;
}
