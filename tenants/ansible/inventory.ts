import { join } from "node:path";
import { replaceFile } from "../../core/files";
import { homeOf, privateFolder } from "../../core/home";
import { isSpareName } from "../../spec/spare";
import { identityFiles, onboardedServers } from "../operator-logins";
import { Operation } from "../shared/audited-operation";
import { type Session, tenantState, withSession } from "../shared/session";
import type { CommonOptions } from "../types";
import { type AnsibleInventory, type InventoryServer, aliasOf, inventoryOf } from "./format";

export interface InventoryOptions extends CommonOptions {
  /** The slug of the one tenant to list. @default all of them */
  tenant?: string;
}

/** Also pins their host keys, in a file for each tenant, so that one tenant's inventory does not spoil another's. */
async function serversOf(session: Session, slug: string): Promise<InventoryServer[]> {
  const state = await tenantState(session, slug);
  if (!state.spec || !state.keyring) return [];
  const operation = await Operation.open("inventory", session, slug, state);
  const { spec } = operation;
  const knownHosts = join(privateFolder(homeOf(session.env), "ansible"), `${slug}.known_hosts`);
  const keyFiles = identityFiles(spec.authorizedKey, session.env);
  const servers = onboardedServers(spec, state).map(({ jump, ...server }) => ({
    ...{ ...server, slug, tenantName: spec.name, knownHosts, keyFiles },
    jump: jump && { ...jump, keyFiles: identityFiles([jump.agentKey], session.env) },
  }));
  const pins = servers.flatMap(({ jump, ...server }) => [
    `${aliasOf(server)} ${server.hostKey}\n`,
    jump ? `jump.${aliasOf(server)} ${jump.hostKey}\n` : "",
  ]);
  replaceFile(knownHosts, pins.join(""));
  await operation.record({ servers: servers.map(({ label }) => label) });
  return servers;
}

/** The onboarded servers, grouped by tenant and by role. Ansible logs in to them with the operator's own key. */
export function ansibleInventory({ tenant, ...options }: InventoryOptions = {}): Promise<AnsibleInventory> {
  // One tenant's log, named for a single run, says nothing of the others.
  const env = { ...(options.env ?? process.env), ...(tenant === undefined && { HIVEFORGE_AUDIT_LOG: undefined }) };
  return withSession({ ...options, env }, async (session) => {
    const servers: InventoryServer[] = [];
    const slugs = tenant === undefined ? (await session.stacks.slugs()).sort() : [tenant];
    for (const slug of slugs.filter((each) => each === tenant || !isSpareName(each))) {
      servers.push(...(await serversOf(session, slug)));
    }
    return inventoryOf(servers);
  });
}
