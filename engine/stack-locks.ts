import { hostname } from "node:os";
import { isAlive } from "../core/liveness";
import { BusyError } from "../state/tenant-lock";

/** An engine that holds a stack's lock. */
export interface EngineHolder {
  username: string;
  hostname: string;
  pid: number;
  timestamp: string;
}

export function stackIsBusy(holder: EngineHolder, advice = ""): BusyError {
  const { username, hostname: host, pid, timestamp: since } = holder;
  const message = `The stack is in use by ${describeHolder(holder)}. Wait for it to end.${advice}`;
  return new BusyError(message, { actor: `${username}@${host}`, doing: "pulumi", host, pid, since });
}

export function describeHolder({ username, hostname, pid }: EngineHolder): string {
  return `${username}@${hostname} (pulumi, pid ${pid})`;
}

/** Only a process of this machine can be known to be dead. */
export function mayBeAlive({ hostname: host, pid, timestamp }: EngineHolder): boolean {
  return host !== hostname() || isAlive({ pid, program: "pulumi" }, Date.parse(timestamp));
}

/**
 * The holders that the engine names when it refuses a locked stack. No exit code or event says so, and in a bucket
 * only the engine can read the lock. Without this, a refusal would be taken for a failed run and rolled back.
 */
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
