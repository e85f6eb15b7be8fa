import type { Environment } from "../core/home";

/** Where tenants are built. */
export interface Target {
  mode: "live" | "lab" | "dry-run";
  /** What to spawn in order to run a job's process. @default `argv` itself */
  command?: (argv: readonly string[]) => string[];
  /** In a dry run, the steps of a tenant that fail, as for `FakeExecutor`. It is asked at each run. */
  failOn?: (slug: string) => readonly (string | RegExp)[];
}

export interface PlaneOptions {
  /** Tokens, `DATABASE_URL`, `HIVEFORGE_HOME` and the rest. @default process.env */
  env?: Environment;
  /** @default live */
  target?: Target;
  /** The embedded database's folder. @default one for each mode under `$HIVEFORGE_HOME` */
  folder?: string;
  /** How many jobs this process runs at once. @default 4 */
  jobs?: number;
  /** Gets a line for each thing that an operator may want to know. */
  log?: (line: string) => void;
}

export interface ServeOptions extends PlaneOptions {
  /** @default "127.0.0.1" */
  host?: string;
  /** 0 takes any free port. @default 8080 */
  port?: number;
  /** The folder of the tiers' templates. @default the examples, except for live tenants */
  templates?: string;
  /** By tier, how many spares to keep. They are billed. @default none */
  spares?: Record<string, number>;
  /** For how long a tenant whose subscription has ended is suspended before it expires. @default 7 */
  graceDays?: number;
  /** How often each site is fetched. 0 turns that off. @default 60 */
  watchSeconds?: number;
  /** How often each tenant is checked. 0 turns that off. @default 24 */
  checkHours?: number;
  /** How often each tenant is backed up. 0 turns that off. @default 24 */
  backupHours?: number;
  /** Lets backups go to the default repository, although a process has had another. @default false */
  forgetBackups?: boolean;
}

export const DEFAULTS = {
  host: "127.0.0.1",
  port: 8080,
  jobs: 4,
  graceDays: 7,
  watchSeconds: 60,
  checkHours: 24,
  backupHours: 24,
} as const;
