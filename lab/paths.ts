import { join } from "node:path";
import { sha256Hex } from "../core/digest";
import { cacheOf, homeOf, type Environment } from "../core/home";

/** Set inside the lab to its folder, which is also `HIVEFORGE_HOME` there. */
export const MARKER = "HIVEFORGE_LAB";

/** The `HIVEFORGE_HOME` of lab tenants. It outlives the lab, and so do the audit logs in it. */
export function labHome(env: Environment): string {
  const home = homeOf(env);
  return env[MARKER] === home ? home : join(home, "lab");
}

const layout = (home: string, run: string, cache: string) =>
  ({
    home,
    /** The cgroup that holds every process of this lab. */
    cgroup: `hiveforge-lab-${fingerprint(home)}`,
    cache,
    stacks: join(home, "stacks"),
    /** The library's note of which stack holds which tenant. */
    stackIndex: join(home, "index"),
    passphrase: join(home, "passphrase"),
    operatorKey: join(home, "operator_ed25519"),
    /** The output of the lab's own parts, kept until its next start. */
    logs: join(home, "lab-logs"),
    /** What is true only while the lab is up. */
    run,
    state: join(run, "state.json"),
    /** The CA that is made for this run, and what it issues to the lab's own HTTPS listeners. */
    authority: { certificate: join(run, "authority.pem"), key: join(run, "authority.key") },
    listener: { certificate: join(run, "listener.pem"), key: join(run, "listener.key") },
    trustedCa: join(run, "trusted-ca.pem"),
  }) as const;

export type LabPaths = ReturnType<typeof layout>;

export function pathsOf(env: Environment): LabPaths {
  const home = labHome(env);
  return layout(home, join(home, "run"), join(cacheOf(env), "lab"));
}

/** A short name for a value, fit for a file name. */
export function fingerprint(value: unknown): string {
  return sha256Hex(JSON.stringify(value)).slice(0, 12);
}
