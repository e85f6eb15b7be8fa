import { join } from "node:path";
import { type Environment, homeOf } from "../core/home";

export function enrollmentFolder(env: Environment): string {
  return join(homeOf(env), "enrollment");
}

export function organisationFile(env: Environment): string {
  return join(enrollmentFolder(env), "organisation.json");
}

/** The nodes and the audit chain. It goes by the organisation's id, so that no other record inherits them. */
export function stateFolder(env: Environment, { id }: { id: string }): string {
  return join(enrollmentFolder(env), `state-${id.slice(0, 16)}`);
}

export function logPathIn(stateFolder: string): string {
  return join(stateFolder, "audit.jsonl");
}

/** Held by the gateway that serves the nodes in this state's folder. */
export function gatewayLock(stateFolder: string): string {
  return join(stateFolder, "gateway.lock");
}

/** An open window's lock and control socket. Nothing in it needs a backup. */
export function windowFolder(env: Environment): string {
  return join(enrollmentFolder(env), "window");
}
