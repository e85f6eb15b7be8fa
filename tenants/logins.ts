import { openAnchoredLog } from "../audit/anchored-log";
import type { Anchor } from "../audit/records";
import { InputError, messageOf } from "../core/errors";
import { credentialsOf } from "../host/credentials";
import { holderOf } from "../spec/hostnames";
import type { ServerSpec, TenantSpec } from "../spec/types";
import { requireInAgent } from "../ssh/agent";
import { type Login, type PinnedLogin, firstWorking } from "../ssh/client";
import { opsLogin, possibleLogins } from "../ssh/logins";
import { serverIn } from "../state/history";
import { historyOf } from "../state/record";
import { type Session, tenantState, withSession } from "./shared/session";
import type { TenantState } from "./stack/state";
import type { CommonOptions, Credentials } from "./types";

export interface TenantLogin extends PinnedLogin {
  label: string;
  /** Every secret of the tenant's, to keep out of its log. */
  secrets: string[];
  /** The head that its log must hold. */
  anchor?: Anchor;
}

export function notBuilt(slug: string): InputError {
  return InputError.at("tenant", `${slug} did not get that far. \`hiveforge status ${slug}\` shows where it stopped.`);
}

export interface CredentialsOptions extends CommonOptions {
  /** Fails if the read cannot be put in the audit log. Otherwise that is a warning, so a lost log locks nobody out. */
  mustRecord?: boolean;
}

export const CREDENTIALS_READ = { kind: "operation", operation: "credentials", event: "read" };

/** The app admin's and the registry's logins. The read is put in the tenant's audit log first. */
export function tenantCredentials(slug: string, options: CredentialsOptions = {}): Promise<Credentials> {
  return withSession({ ...options, slug }, async (session) => {
    const { spec, keyring, anchor } = await tenantState(session, slug);
    if (!spec || !keyring) throw notBuilt(slug);
    try {
      await (await openAnchoredLog(slug, anchor, session.env)).append(CREDENTIALS_READ);
    } catch (error) {
      if (options.mustRecord) throw error;
      session.warn(`This read is not in the audit log. ${messageOf(error)}`);
    }
    return credentialsOf(spec, keyring);
  });
}

/** The server of that label, or without one the app's. */
export function chooseServer(spec: TenantSpec, label: string | undefined): ServerSpec {
  const server =
    label === undefined
      ? (holderOf(spec, "app") ?? spec.servers[0])
      : spec.servers.find((each) => each.label === label);
  if (server) return server;
  const labels = spec.servers.map((each) => each.label).join(", ");
  throw InputError.at("server", `${spec.slug} has no server "${label}". It has: ${labels}.`);
}

/** The way into a server that works now. Where there is only one, it is not tried. */
export async function loginTo(state: TenantState, server: ServerSpec, hostKey?: string): Promise<Login> {
  const where = state.sshTarget(server.label, hostKey);
  if (!where) throw notBuilt(`${state.placement?.slug}`);
  const [wanted = 22] = where.ports;
  if (state.command(server.label, "hardening") && state.isHealthy && !where.retiredKeys?.length)
    return opsLogin(where, wanted);
  return firstWorking(possibleLogins(server, where));
}

/** A first boot that failed pins no key in the stack, just when an operator most wants in. The tenant's record has the one that it saw. */
async function unpinnedHostKey(session: Session, state: TenantState, label: string): Promise<string | undefined> {
  if (state.sshTarget(label) || !state.placement) return undefined;
  const log = await openAnchoredLog(state.placement.slug, state.anchor, session.env);
  return serverIn(await historyOf(log, session.env, session.database), label)?.hostKey;
}

/** What an SSH client needs to reach a server with the tenant's key and the pinned host key. */
export function tenantLogin(
  slug: string,
  label: string | undefined,
  options: CommonOptions = {},
): Promise<TenantLogin> {
  return withSession(options, async (session) => {
    const state = await tenantState(session, slug);
    if (!state.spec || !state.keyring) throw notBuilt(slug);
    // After a failed edit, the stack may hold servers that the latest spec has dropped.
    const isDropped = label !== undefined && !state.spec.servers.some((each) => each.label === label);
    const server = chooseServer((isDropped && state.healthySpec) || state.spec, label);
    const login = await loginTo(state, server, await unpinnedHostKey(session, state, server.label));
    const { privateKey, agentKey, hostKey, jump } = login;
    if (!(privateKey ?? agentKey) || !hostKey) throw notBuilt(slug);
    // OpenSSH would say only that the key's format is invalid.
    if (jump?.agentKey) await requireInAgent(jump.agentKey);
    return { ...login, hostKey, label: server.label, secrets: state.keyring.values, anchor: state.anchor };
  });
}
