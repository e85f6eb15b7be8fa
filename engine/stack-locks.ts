import { readFileSync, readdirSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { parseObject } from "../audit/canonical";
import { HiveforgeError, hasCode } from "../core/errors";
import { ifPresent } from "../core/files";
import type { Environment } from "../core/home";
import { isReused, isZombie } from "../core/liveness";
import type { RunHolder } from "../tenants/types";
import { backendFolder } from "./settings";

/** An engine that holds a stack's lock. */
export interface EngineHolder {
  username: string;
  hostname: string;
  pid: number;
  timestamp: string;
}

/** Another run has the tenant. Nothing was changed. */
export class BusyError extends HiveforgeError {
  override name = "BusyError";
  readonly code = "busy";

  constructor(
    message: string,
    readonly holder: RunHolder,
  ) {
    super(message);
  }
}

/** The run lost its lock, so it stopped where it was and rolled nothing back. The next run takes over from there. */
export class LockLostError extends HiveforgeError {
  override name = "LockLostError";
  readonly code = "lock-lost";
}

export function asRunHolder({ username, hostname, pid, timestamp }: EngineHolder): RunHolder {
  return { actor: `${username}@${hostname}`, doing: "pulumi", host: hostname, pid, since: timestamp };
}

export function describeHolder({ username, hostname, pid }: EngineHolder): string {
  return `${username}@${hostname} (pulumi, pid ${pid})`;
}

/** Only a process of this machine can be known to be dead. */
export function mayBeAlive({ hostname: host, pid, timestamp }: EngineHolder): boolean {
  if (host !== hostname()) return true;
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (hasCode(error, "ESRCH")) return false;
  }
  return !isZombie(pid) && !isReused(pid, "pulumi", Date.parse(timestamp));
}

/** The holders that the engine names when it refuses a locked stack. Its message is all that it gives. */
export function holdersIn(refusal: string): EngineHolder[] {
  return [...refusal.matchAll(/created by (\S*)@(\S+) \(pid (\d+)\)(?: at (\S+))?/g)].map(
    ([, username = "", hostname = "", pid, timestamp = ""]) => ({
      username,
      hostname,
      pid: Number(pid),
      timestamp,
    }),
  );
}

/** Who is running plain Pulumi on a stack of a file backend. */
export function engineHolder(env: Environment, stack: string): EngineHolder | undefined {
  const backend = backendFolder(env);
  if (backend === undefined) return undefined;
  const folder = join(backend, ".pulumi", "locks", stack);
  return (ifPresent(() => readdirSync(folder)) ?? [])
    .filter((name) => name.endsWith(".json"))
    .flatMap(
      (name) =>
        (ifPresent(() => parseObject(readFileSync(join(folder, name), "utf8"))) as EngineHolder | undefined) ?? [],
    )
    .find(mayBeAlive);
}
