/** What an operator's own tools need to log in to a tenant's servers with the operator's own keys. */
import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { sha256Hex } from "../core/digest";
import { unlessThrows } from "../core/errors";
import { replaceFile } from "../core/files";
import { type Environment, homeOf, privateFolder } from "../core/home";
import { readText } from "../core/text";
import type { Role } from "../spec/roles";
import { onePublicKeyIn, publicHalfOf } from "../spec/ssh-keys";
import type { TenantSpec } from "../spec/types";
import type { Jump } from "../ssh/client";
import { emptyHistory } from "../state/history";
import { describeRun } from "./shared/describe-tenant";
import type { TenantState } from "./stack/state";

export interface OnboardedServer {
  label: string;
  role: Role;
  host: string;
  port: number;
  hostKey: string;
  /** With the public half of its key alone. */
  jump?: Omit<Jump, "privateKey"> & { agentKey: string };
}

/** The servers that let `ops` in. */
export function onboardedServers(spec: TenantSpec, state: TenantState): OnboardedServer[] {
  return describeRun(spec, state, emptyHistory()).servers.flatMap(({ label, role, sshPort: port }) => {
    const where = state.sshTarget(label);
    const wasHealthy = state.healthySpec?.servers.some((each) => each.label === label);
    if (!where || !(wasHealthy || state.command(label, "hardening"))) return [];
    const server = { label, role, host: where.host, port, hostKey: where.hostKey };
    if (!where.jump) return [server];
    const { privateKey, agentKey = publicHalfOf(`${privateKey}`), ...jump } = where.jump;
    return [{ ...server, jump: { ...jump, agentKey } }];
  });
}

export const publicKeyFileName = (publicKey: string): string => `${sha256Hex(publicKey).slice(0, 16)}.pub`;

/**
 * The files by which ssh on this machine can name these keys. Those that have a private half in `~/.ssh` come first,
 * and work without an agent. For the others, the public half is written to `$HIVEFORGE_HOME/ssh`.
 */
export function identityFiles(publicKeys: readonly string[], env: Environment): string[] {
  const folder = join(env.HOME || homedir(), ".ssh");
  const pairs = (unlessThrows(() => readdirSync(folder)) ?? [])
    .flatMap((name) => (name.endsWith(".pub") ? join(folder, name.slice(0, -4)) : []))
    .filter((path) => existsSync(path));
  const own = new Map(pairs.map((path) => [unlessThrows(() => onePublicKeyIn(readText(`${path}.pub`))), path]));
  const keys = publicKeys.map(onePublicKeyIn);
  const written = keys
    .filter((key) => !own.has(key))
    .map((key) => {
      const path = join(privateFolder(homeOf(env), "ssh"), publicKeyFileName(key));
      replaceFile(path, `${key}\n`);
      return path;
    });
  return [...keys.flatMap((key) => own.get(key) ?? []), ...written];
}
