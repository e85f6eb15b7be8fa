import type { AddressInfo } from "node:net";
import { InputError, hasCode, messageOf } from "../core/errors";
import type { Environment } from "../core/home";
import { usesDatabase } from "../database/settings";
import { hasRepository } from "../tenants/backup/repository-settings";
import { scheduleBackups } from "./backups/schedule";
import { Billing } from "./billing/billing";
import { type Templates, exampleTemplates, readTemplates } from "./billing/templates";
import { keepPricesKnown } from "./cost/reprice";
import { databasePlace } from "./db/place";
import { FleetSync } from "./fleet/sync";
import { watchHealth } from "./health/watch";
import type { App } from "./http/schemas";
import { checkRepository, missingRepository } from "./jobs/repository";
import { Worker } from "./jobs/worker";
import { OperationWorker } from "./operations/worker";
import { type Plane, libraryEnvironment, openPlane } from "./plane";
import { advanceRollouts } from "./rollouts/advance";
import { DEFAULTS, type PlaneOptions, type ServeOptions } from "./settings";
import { keepSpares, poolsOf } from "./spares/keep";
import { Callers } from "./tokens/callers";
import { offerLocalAccess, withdrawLocalAccess } from "./tokens/local-access";
import { addFirstToken } from "./tokens/store";

export type { PlaneOptions, ServeOptions, Target } from "./settings";

export interface Service {
  /** Finishes the requests and the jobs in hand. When `hurry` fires, jobs go back to the queue instead. */
  stop(hurry?: AbortSignal): Promise<void>;
}

export interface ControlPlane extends Service {
  url: string;
  /** A full token, on a start that found none and made it. */
  newToken?: string;
}

/** How long a client may keep a request open once the service is stopping. */
const CLOSE_MS = 5_000;

function templatesFor({ templates, target }: ServeOptions, env: Environment): Templates {
  const mode = target?.mode ?? "live";
  const folder = templates ?? (mode === "live" ? undefined : exampleTemplates());
  if (folder !== undefined) return readTemplates(folder, env, mode === "dry-run");
  throw InputError.at(
    "--templates",
    `is needed with STRIPE_WEBHOOK_SECRET and with --spares. Copy ${exampleTemplates()}, and name the copy.`,
  );
}

async function listen(app: App, host: string, port: number): Promise<string> {
  try {
    await app.listen({ host, port });
  } catch (error) {
    if (hasCode(error, "EADDRINUSE")) throw InputError.at("--port", `${port} is in use on ${host}. Choose another.`);
    const flag = hasCode(error, "EACCES") ? "--port" : "--host";
    throw InputError.at(flag, `cannot be listened on (${messageOf(error)}). Choose another.`);
  }
  return `http://${host.includes(":") ? `[${host}]` : host}:${(app.server.address() as AddressInfo).port}`;
}

/** A process that runs real jobs does not start unless it can make the backup that a teardown waits for. */
async function openForJobs(options: ServeOptions): Promise<Plane> {
  const { env = process.env, target = { mode: "live" }, jobs = DEFAULTS.jobs } = options;
  if (jobs === 0 || target.mode === "dry-run") return openPlane(options);
  // First, since opening notes that the fleet has a repository.
  const where = await checkRepository(libraryEnvironment(env), target);
  const plane = await openPlane(options);
  try {
    const missing = options.forgetBackups ? undefined : await missingRepository(plane);
    if (missing) throw InputError.at("HIVEFORGE_BACKUP_REPOSITORY", missing);
  } catch (error) {
    await plane.close();
    throw error;
  }
  plane.log(where);
  return plane;
}

function work(plane: Plane, jobs: number): Service & { name: string } {
  const worker = new Worker(plane, jobs);
  const operations = new OperationWorker(plane, worker.name, jobs);
  return {
    name: worker.name,
    stop: async (hurry) => void (await Promise.all([worker.stop(hurry), operations.stop(hurry)])),
  };
}

/** Starts the HTTP API and, unless `jobs` is 0, a worker. @throws InputError if a setting is wrong. */
export async function startControlPlane(options: ServeOptions = {}): Promise<ControlPlane> {
  const { env = process.env, host = DEFAULTS.host, port = DEFAULTS.port, jobs = DEFAULTS.jobs } = options;
  if (jobs === 0 && !usesDatabase(libraryEnvironment(env))) {
    throw InputError.at("--jobs", "is 0, and no worker can open the embedded database. Raise it, or set DATABASE_URL.");
  }
  if (options.forgetBackups && hasRepository(env)) {
    throw InputError.at("--forget-backups", "does not go with a backup repository. Remove the one or the other.");
  }
  const callers = new Callers(env);
  const secret = env.STRIPE_WEBHOOK_SECRET?.trim();
  const hasSpares = Object.keys(options.spares ?? {}).length > 0;
  const templates = secret || options.templates || hasSpares ? templatesFor(options, env) : undefined;
  const pools = poolsOf(options, templates);
  const plane = await openForJobs(options);
  let app: App | undefined;
  const { folder } = databasePlace(options, plane.env);
  // A service that was killed has left its own behind.
  if (!plane.isShared) withdrawLocalAccess(folder);
  const closeServer = async (): Promise<void> => {
    if (!plane.isShared) withdrawLocalAccess(folder);
    // A connection whose request ends after the close would otherwise stay open for its next one.
    const idle = setInterval(() => app?.server.closeIdleConnections(), 100);
    const overdue = setTimeout(() => app?.server.closeAllConnections(), CLOSE_MS);
    await app?.close();
    [idle, overdue].forEach(clearTimeout);
  };
  try {
    const billing = templates && new Billing(plane, templates, options.graceDays ?? DEFAULTS.graceDays);
    const { createServer } = await import("./http/server.js");
    const sync = new FleetSync(plane);
    app = await createServer(plane, callers, sync, billing && secret ? { billing, secret } : undefined);
    const url = await listen(app, host, port);
    if (options.forgetBackups) await plane.db.query("UPDATE plane_installation SET backs_up = false");
    if (!plane.isShared) offerLocalAccess(folder, { url, key: callers.localKey });
    // Last of all, so that a start which fails does not use up the only time that a new token is shown.
    const newToken = callers.hasEnvironmentToken ? undefined : await addFirstToken(plane.db);
    const worker = work(plane, jobs);
    const chores = [advanceRollouts, watchHealth, scheduleBackups, keepPricesKnown].flatMap((start) =>
      start(plane, options),
    );
    chores.push(sync.start());
    const spares = keepSpares(plane, pools);
    const stop = (hurry?: AbortSignal): Promise<void> =>
      Promise.all([closeServer(), worker.stop(hurry), spares.stop(hurry), ...chores.map((chore) => chore.stop())]).then(
        () => plane.close(),
      );
    return { url, newToken, stop };
  } catch (error) {
    await closeServer();
    await plane.close();
    throw error;
  }
}

/** Runs jobs from a shared database's queue. */
export async function startWorker(options: PlaneOptions = {}): Promise<Service & { name: string }> {
  if (!usesDatabase(libraryEnvironment(options.env ?? process.env))) {
    throw InputError.at(
      "DATABASE_URL",
      "is not set. A worker shares a PostgreSQL database with `hiveforge serve`, which without one runs its own jobs.",
    );
  }
  const plane = await openForJobs(options);
  const worker = work(plane, options.jobs ?? DEFAULTS.jobs);
  return { name: worker.name, stop: (hurry) => worker.stop(hurry).then(() => plane.close()) };
}
