import { readFileSync, readdirSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { parseObject } from "../core/data";
import { ifPresent } from "../core/files";
import type { Environment } from "../core/home";
import { isAlive } from "../core/liveness";
import type { RunHolder } from "../state/tenant-lock";
import { backendFolder } from "./settings";

/** An engine that holds a stack's lock. */
export interface EngineHolder {
  username: string;
  hostname: string;
  pid: number;
  timestamp: string;
}

export function asRunHolder({ username, hostname, pid, timestamp }: EngineHolder): RunHolder {
  return { actor: `${username}@${hostname}`, doing: "pulumi", host: hostname, pid, since: timestamp };
}

export function describeHolder({ username, hostname, pid }: EngineHolder): string {
  return `${username}@${hostname} (pulumi, pid ${pid})`;
}

/** Only a process of this machine can be known to be dead. */
export function mayBeAlive({ hostname: host, pid, timestamp }: EngineHolder): boolean {
  return host !== hostname() || isAlive({ pid, program: "pulumi" }, Date.parse(timestamp));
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
