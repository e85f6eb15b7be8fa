import type { Environment } from "./home";

const VARIABLE = "HIVEFORGE_MANAGED_RUN";

/** All that the library tells the Pulumi program. Under plain Pulumi there is none. */
export interface ManagedRun {
  /** The id that this run's audit records and progress events carry. */
  id: string;
  /** With PostgreSQL, the token of the tenant's lock. A write fails once that lock is lost. */
  lock?: string;
  /** In the place of the config key `hiveforge:allowReplace`, which the backend would keep for later runs. */
  allowReplace?: readonly string[];
  /** The id of the DNS zone that was just checked, so that Cloudflare's plugin can start while the servers boot. */
  zone?: string;
  /** The ids of the backend's installations, which saves the program a launch of the engine. */
  installations?: readonly string[];
  /** Only in the run that builds a move's new servers: a `ServerMove` for each. */
  moves?: readonly object[];
  /** Only in the run that builds a spare: its `StoredSpare`. */
  spare?: object;
}

export function managedRunOf(env: Environment): ManagedRun | undefined {
  return env[VARIABLE] ? (JSON.parse(env[VARIABLE]) as ManagedRun) : undefined;
}

/** The environment of a new run, whatever run `env` belonged to. */
export function inManagedRun(env: Environment, run: ManagedRun): Environment {
  return { ...env, [VARIABLE]: JSON.stringify(run) };
}

/** The same run's environment, with more to tell. */
export function tellRun(env: Environment, more: Partial<ManagedRun>): Environment {
  return { ...env, [VARIABLE]: JSON.stringify({ ...managedRunOf(env), ...more }) };
}

/** The library's id for this run, or else the one that a user has given plain Pulumi. */
export function runIdOf(env: Environment): string | undefined {
  return managedRunOf(env)?.id ?? (env.HIVEFORGE_RUN || undefined);
}
