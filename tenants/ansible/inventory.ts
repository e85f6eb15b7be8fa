import { join } from "node:path";
import { replaceFile } from "../../core/files";
import { homeOf, privateFolder } from "../../core/home";
import { emptyHistory } from "../../state/history";
import { Operation } from "../shared/audited-operation";
import { describeRun } from "../shared/describe-tenant";
import { type Session, tenantState, withSession } from "../shared/session";
import type { CommonOptions } from "../types";
import { type AnsibleInventory, type InventoryServer, aliasOf, inventoryOf } from "./format";

export interface InventoryOptions extends CommonOptions {
  /** The slug of the one tenant to list. @default all of them */
  tenant?: string;
}

/** Also pins their host keys, in a file for each tenant, so that one tenant's inventory does not spoil another's. */
async function onboardedServers(session: Session, slug: string): Promise<InventoryServer[]> {
  const state = await tenantState(session, slug);
  if (!state.spec || !state.keyring) return [];
  const operation = await Operation.open("inventory", session, slug, state);
  const { spec } = operation;
  const knownHosts = join(privateFolder(homeOf(session.env), "ansible"), `${slug}.known_hosts`);
  const servers = describeRun(spec, state, emptyHistory()).servers.flatMap(({ label, role, sshPort }) => {
    const where = state.sshTarget(label);
    const wasHealthy = state.healthySpec?.servers.some((each) => each.label === label);
    if (!where || !(wasHealthy || state.command(label, "hardening"))) return [];
    const { host, hostKey } = where;
    return [{ slug, tenantName: spec.name, label, role, host, port: sshPort, knownHosts, hostKey }];
  });
  replaceFile(knownHosts, servers.map((server) => `${aliasOf(server)} ${server.hostKey}\n`).join(""));
  await operation.record({ servers: servers.map(({ label }) => label) });
  return servers;
}

/** The onboarded servers, grouped by tenant and by role. Ansible logs in to them with the operator's own key. */
export function ansibleInventory({ tenant, ...options }: InventoryOptions = {}): Promise<AnsibleInventory> {
  // One tenant's log, named for a single run, says nothing of the others.
  const env = { ...(options.env ?? process.env), ...(tenant === undefined && { HIVEFORGE_AUDIT_LOG: undefined }) };
  return withSession({ ...options, env }, async (session) => {
    const servers: InventoryServer[] = [];
    for (const slug of tenant === undefined ? (await session.stacks.slugs()).sort() : [tenant]) {
      servers.push(...(await onboardedServers(session, slug)));
    }
    return inventoryOf(servers);
  });
}
