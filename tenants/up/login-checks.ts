/** Refuses, before anything is created or changed, a server that would not let us in. */
import { createdServers } from "../../clouds";
import { addressOf } from "../../components/dynamic/existing-server";
import { InputError, type Problem, messageOf, unlessThrows } from "../../core/errors";
import type { NodeIdentity } from "../../enrollment/client";
import { asLoginKey, fingerprintOf, holdsPrivateKey, isAmong, loginKeyIn, publicHalfOf } from "../../spec/ssh-keys";
import type { ExistingServerSpec, TenantSpec } from "../../spec/types";
import { requireInAgent } from "../../ssh/agent";
import { type Jump, type Login, SshError, firstAnswering, firstWorking } from "../../ssh/client";
import { jumpFailure } from "../../ssh/connect";
import { jumpHostKey, jumpOf, possibleLogins } from "../../ssh/logins";
import type { TenantState } from "../stack/state";

const NODE_LOGIN =
  "A node needs a way to log in until it has the tenant's key. Pass --ssh-key, or set ssh.privateKeyPath or ssh.password.";

async function wayThrough(server: ExistingServerSpec, state: TenantState): Promise<Jump | undefined> {
  const jump = jumpOf(server);
  if (!jump || !server.ssh.jump) return undefined;
  const pinned = jumpHostKey(server.ssh.jump, state.dynamic("JumpHost", server.label));
  if (jump.agentKey) await requireInAgent(jump.agentKey);
  return { ...jump, hostKey: pinned ?? (await firstAnswering(jump.host, [jump.port]).catch(jumpFailure)).hostKey };
}

/** Whether a server that already exists is the pinned one and lets us in. */
export async function loginProblems(
  server: ExistingServerSpec,
  spec: TenantSpec,
  state: TenantState,
  node: NodeIdentity | undefined,
): Promise<Problem[]> {
  const { host = `${node?.host}`, port = 22, privateKey, agentKey, password, publicAddress } = server.ssh;
  const path = `servers[${server.label}].ssh`;
  const known = state.sshTarget(server.label);
  try {
    const jump = await wayThrough(server, state);
    const pinned = node?.hostKey ?? server.ssh.hostKey ?? (known?.host === host ? known.hostKey : undefined);
    const hostKey = pinned ?? (await firstAnswering(host, [port, spec.sshPort], jump)).hostKey;
    // A server whose run was rolled back is unknown to the stack again, yet may accept nothing but the tenant's key.
    const tenantPrivateKey = state.keyring?.sshKey.privateKey;
    const logins = possibleLogins(server, {
      ...{ host, hostKey, jump },
      ports: known?.ports ?? [spec.sshPort],
      nodePort: node?.nodePort,
      tenantPrivateKey: tenantPrivateKey ?? "",
      retiredKeys: state.retiredKeys,
    }).filter((login) => login.privateKey !== "");
    if (logins.length === 0) return [{ path, message: NODE_LOGIN }];
    await firstWorking(logins);
    // Only the jump host may know the server's name.
    if (!jump || publicAddress) return [];
    return await addressOf(host).then(
      () => [],
      (error: unknown) => [{ path, message: messageOf(error) }],
    );
  } catch (error) {
    if (!(error instanceof SshError)) throw error;
    const { reason, message } = error;
    if (reason === "agent" || reason === "jump") return [{ path, message }];
    if (reason !== "host-key" && !privateKey && !agentKey && !password) {
      return [{ path, message: `${message} ${NODE_LOGIN}` }];
    }
    const fix = {
      "host-key": node
        ? "If it is right, revoke the node and enroll it again."
        : "If it is right, put it in ssh.hostKey.",
      login:
        "Check ssh.user and its key or password. A server that hiveforge hardened before takes `user: ops` with the operator's key.",
      unreachable: "Check ssh.host and ssh.port.",
    }[reason];
    return [{ path, message: `${message} ${fix}` }];
  }
}

/** @param key The operator's private key, or the public half of one in the agent. */
export function operatorLogin(key: string): Pick<Login, "privateKey" | "agentKey"> {
  return { privateKey: undefined, ...asLoginKey(holdsPrivateKey(key) ? loginKeyIn(key) : publicHalfOf(key)) };
}

/** Refuses an operator's key that could not be proven at the end of the run, since the agent lacks it. */
export async function checkOperatorAgent(spec: TenantSpec, key: string | undefined): Promise<void> {
  const agentKey = key !== undefined && createdServers(spec).length > 0 && operatorLogin(key).agentKey;
  if (!agentKey) return;
  await requireInAgent(agentKey).catch((error: unknown) =>
    Promise.reject(InputError.at("--ssh-key", messageOf(error))),
  );
}

/** Refuses an operator's key that no created server would accept. */
export function checkOperatorKey(spec: TenantSpec, key: string): void {
  if (createdServers(spec).length === 0) return;
  const publicKey = unlessThrows(() => publicHalfOf(key));
  if (!publicKey) throw InputError.at("--ssh-key", "This is not a key in OpenSSH's format. Name one that is.");
  if (isAmong(publicKey, spec.authorizedKey)) return;
  throw InputError.at(
    "--ssh-key",
    `Its public half (${fingerprintOf(publicKey)}) is not in authorizedKey, so it could not log in. Add it with --authorized-key.`,
  );
}
