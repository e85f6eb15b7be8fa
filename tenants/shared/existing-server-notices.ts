/* What hiveforge leaves on a server that it did not create, and so never deletes. */
import { isIPv6 } from "node:net";
import type { ExistingServerSpec } from "../../spec/types";
import { OPS_USER } from "../../ssh/logins";
import { factsOf } from "../../ssh/run-phase";
import { type History, emptyHistory, phaseOfLastRun } from "../../state/history";
import type { TenantState } from "../stack/state";

function noticeOf({ label }: ExistingServerSpec, state: TenantState, history: History): string | undefined {
  const began = (phase: string): boolean =>
    Boolean(state.auditEntry(label, phase) ?? phaseOfLastRun(history, label, phase));
  const { host, jump } = state.sshTarget(label) ?? {};
  if (!host || !began("system")) return undefined;
  const hardening = [
    ...(state.steps(label, "hardening") ?? []),
    ...(phaseOfLastRun(history, label, "hardening")?.steps ?? []),
  ];
  const { sshPort } = factsOf(hardening);
  const stays = [
    "the packages that were installed or upgraded",
    ...(began("hardening") ? [`the user ${OPS_USER} with its keys`] : []),
    ...(sshPort ? [`sshd on port ${sshPort} with passwords turned off`, "the firewall and fail2ban"] : []),
    ...(began("services") ? ["the role's services, still running, with their data"] : []),
  ];
  const through = jump ? `-J ${jump.user}@${isIPv6(jump.host) ? `[${jump.host}]` : jump.host}:${jump.port} ` : "";
  const login = sshPort
    ? `Log in with a key of authorizedKey: ssh ${through}-p ${sshPort} ${OPS_USER}@${host}`
    : "sshd is as it was, so log in as before.";
  return `${label} (${host}) existed before, and was neither deleted nor put back as it was. These stay: ${stays.join("; ")}. ${login}`;
}

/**
 * What stays on each such server, and how to log in to it.
 * @param history Of a run that has just failed, whose last phase the stack does not list.
 */
export function noticesOfExistingServers(
  state: TenantState,
  history = emptyHistory(),
  servers = state.spec?.servers ?? [],
): string[] {
  return servers.flatMap((server) => (server.ssh ? (noticeOf(server, state, history) ?? []) : []));
}
