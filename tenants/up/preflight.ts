import { createHash } from "node:crypto";
import { utils } from "ssh2";
import { createdServers } from "../../clouds";
import { cloudProblems } from "../../clouds/checks";
import { InputError, type Problem, refuseAny } from "../../core/errors";
import type { Environment } from "../../core/home";
import type { NodeIdentity } from "../../enrollment/client";
import { registryObjections } from "../../host/app/registry-replacement";
import { composeObjections } from "../../spec/compose/objections";
import { expiryProblems } from "../../spec/expiry";
import { unfinishedMove } from "../../spec/move";
import { objectionsTo, placementOf } from "../../spec/placement";
import type { ExistingServerSpec, TenantSpec } from "../../spec/types";
import { SshError, firstAnswering, firstWorking } from "../../ssh/client";
import { possibleLogins } from "../../ssh/logins";
import { missingTokens, servicesInUse } from "../shared/cloud-inventory";
import type { TenantState } from "../stack/state";
import { type DnsCheck, checkDns } from "./dns-checks";
import { checkEnrollment } from "./enrollment-checks";
import { runningServers } from "./resizes";

export interface EditFlags {
  allowReplace: readonly string[];
  rename: boolean;
  /** @default true */
  checkExpiry?: boolean;
}

const NODE_LOGIN =
  "A node needs a way to log in until it has the tenant's key. Pass --ssh-key, or set ssh.privateKeyPath or ssh.password.";

export function editProblems(spec: TenantSpec, state: TenantState, flags: EditFlags): Problem[] {
  const { allowReplace, rename, checkExpiry = true } = flags;
  if (state.move) return [{ path: "tenant", message: unfinishedMove(spec.slug, state.move) }];
  const outline = state.builtPlacement;
  const labels = [...new Set([...spec.servers, ...(outline?.servers ?? [])].map(({ label }) => label))];
  const unknown = allowReplace.filter((label) => !labels.includes(label));
  const problems: Problem[] = unknown.map((label) => ({
    path: "--allow-replace",
    message: `There is no server "${label}". Name one of: ${labels.join(", ")}.`,
  }));
  if (checkExpiry) problems.push(...expiryProblems(state.spec?.expiresAt, spec.expiresAt));
  problems.push(...composeObjections(outline && (state.healthySpec ?? state.spec), spec));
  if (!outline) return problems;
  if (!rename && (outline.name !== spec.name || outline.baseDomain !== spec.baseDomain)) {
    const holder = `${JSON.stringify(outline.name)} on ${outline.baseDomain}`;
    const message = `"${spec.slug}" is held by the tenant ${holder}. Set \`slug\` to another one. If you mean to rename that tenant, pass --rename.`;
    return [...problems, { path: "slug", message }];
  }
  return [
    ...problems,
    ...objectionsTo(outline, placementOf(spec), allowReplace),
    ...registryObjections(outline, state.healthySpec, spec),
  ];
}

/** Whether a server that already exists is the pinned one and lets us in. */
async function loginProblems(
  server: ExistingServerSpec,
  spec: TenantSpec,
  state: TenantState,
  node: NodeIdentity | undefined,
): Promise<Problem[]> {
  const { host = `${node?.host}`, port = 22 } = server.ssh;
  const path = `servers[${server.label}].ssh`;
  const known = state.sshTarget(server.label);
  try {
    const pinned = node?.hostKey ?? server.ssh.hostKey ?? (known?.host === host ? known.hostKey : undefined);
    const hostKey = pinned ?? (await firstAnswering(host, [port, spec.sshPort])).hostKey;
    // A server whose run was rolled back is unknown to the stack again, yet may accept nothing but the tenant's key.
    const tenantPrivateKey = state.keyring?.sshKey.privateKey;
    const logins = possibleLogins(server, {
      host,
      hostKey,
      ports: known?.ports ?? [spec.sshPort],
      nodePort: node?.nodePort,
      tenantPrivateKey: tenantPrivateKey ?? "",
      retiredKeys: state.retiredKeys,
    }).filter((login) => login.privateKey !== "");
    if (logins.length === 0) return [{ path, message: NODE_LOGIN }];
    await firstWorking(logins);
    return [];
  } catch (error) {
    if (!(error instanceof SshError)) throw error;
    if (error.reason !== "host-key" && !server.ssh.privateKey && !server.ssh.password) {
      return [{ path, message: `${error.message} ${NODE_LOGIN}` }];
    }
    const fix = {
      "host-key": node
        ? "If it is right, revoke the node and enroll it again."
        : "If it is right, put it in ssh.hostKey.",
      login:
        "Check ssh.user and its key or password. A server that hiveforge hardened before takes `user: ops` with the operator's key.",
      unreachable: "Check ssh.host and ssh.port.",
    }[error.reason];
    return [{ path, message: `${error.message} ${fix}` }];
  }
}

/** Refuses, before anything billable is created or anything is changed, all that can be known to fail. */
export async function preflight(
  spec: TenantSpec,
  state: TenantState,
  flags: EditFlags,
  env: Environment,
  signal?: AbortSignal,
): Promise<{ zone?: string }> {
  const enrollment = await checkEnrollment(spec, state, flags.allowReplace, env);
  refuseAny(enrollment.problems);
  refuseAny([...editProblems(spec, state, flags), ...missingTokens(servicesInUse(spec, state), env)]);
  const dns = checkDns(spec, state, { allowReplace: flags.allowReplace, env, signal });
  const problems = await Promise.all([
    cloudProblems(spec, runningServers(state), env, { signal }),
    dns.then((found) => found.problems),
    ...spec.servers.map((server) =>
      server.ssh ? loginProblems(server, spec, state, enrollment.nodes.get(server.label)) : [],
    ),
  ]);
  refuseAny(problems.flat());
  return { zone: (await dns).zone };
}

/** What of `preflight` a reviewer can know besides `editProblems`, with tokens that only read and with no SSH. */
export async function problemsForReview(spec: TenantSpec, state: TenantState, review: DnsCheck): Promise<Problem[]> {
  const { env, signal } = review;
  const missing = missingTokens(servicesInUse(spec, state), env);
  if (missing.length > 0) return missing;
  const clouds = cloudProblems(spec, runningServers(state), env, { signal, mustWrite: false });
  const dns = checkDns(spec, state, review).then((found) => found.problems);
  return (await Promise.all([clouds, dns])).flat();
}

/** Refuses an operator's key that no created server would accept. */
export function checkOperatorKey(spec: TenantSpec, privateKey: string): void {
  if (createdServers(spec).length === 0) return;
  const key = utils.parseKey(privateKey);
  if (key instanceof Error || !key.isPrivateKey()) {
    throw InputError.at(
      "--ssh-key",
      "This is not a private key that can be read without a passphrase. Name one that is.",
    );
  }
  const blob = key.getPublicSSH();
  if (spec.authorizedKey.some((line) => line.split(" ")[1] === blob.toString("base64"))) return;
  const fingerprint = createHash("sha256").update(blob).digest("base64").replace(/=+$/, "");
  throw InputError.at(
    "--ssh-key",
    `Its public half (SHA256:${fingerprint}) is not in authorizedKey, so it could not log in. Add it with --authorized-key.`,
  );
}
