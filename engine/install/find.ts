import { dirname, join } from "node:path";
import { satisfies } from "semver";
import { messageOf } from "../../core/errors";
import type { Environment } from "../../core/home";
import { GO_CLI, GO_LANGUAGE_HOST, buildWithGo } from "./build";
import { download } from "./download";
import {
  CLI,
  DYNAMIC_LAUNCHER,
  ENGINE_VERSION,
  LANGUAGE_HOST,
  TESTED_ENGINES,
  addDynamicLauncher,
  beside,
  isExecutable,
  onPath,
} from "./programs";
import { type Say, enginesOf } from "./staging";
import { versionOf } from "./version";

export interface Engine {
  /** The `pulumi` executable. */
  path: string;
  version: string;
  source: "path" | "download" | "build";
  /** The Node.js language host, if it is beside the CLI. */
  languageHost: string | undefined;
}

type Cached = Exclude<Engine["source"], "path">;

const INSTALL_PULUMI = `Install Pulumi ${ENGINE_VERSION} (https://www.pulumi.com/docs/install/) and put it on the path`;

const mayDownload = (env: Environment): boolean => env.HIVEFORGE_NO_DOWNLOADS !== "1";

const rootOf = (source: Cached, env: Environment): string =>
  join(enginesOf(env), source === "build" ? ENGINE_VERSION : `${ENGINE_VERSION}-official`);

const cliOf = (source: Cached, env: Environment): string => join(rootOf(source, env), "bin", CLI);

function engineAt(path: string, version: string, source: Engine["source"]): Engine {
  return { path, version, source, languageHost: beside(path, LANGUAGE_HOST) };
}

function cached(source: Cached, env: Environment): Engine | undefined {
  const path = cliOf(source, env);
  return isExecutable(path) ? engineAt(path, ENGINE_VERSION, source) : undefined;
}

/** @returns The engine on the path, or why there is none. */
async function fromPath(env: Environment): Promise<Engine | string> {
  const path = onPath(CLI, env);
  if (!path) return "there is no `pulumi` on it";
  const version = await versionOf(path, env);
  if (!version) return `${path} does not tell its version`;
  if (satisfies(version, TESTED_ENGINES)) return engineAt(path, version, "path");
  return `${path} is ${version}, and hiveforge is tested with ${TESTED_ENGINES}`;
}

/** The engine that is there already, on the path or in the cache. It installs nothing. */
export async function installedEngine(env: Environment): Promise<Engine | undefined> {
  const found = await fromPath(env);
  return typeof found === "string" ? (cached("download", env) ?? cached("build", env)) : found;
}

/** Tries one way to install, and adds to `reasons` if it fails. */
async function attempt(way: string, reasons: string[], install: () => Promise<void>): Promise<void> {
  await install().catch((error: unknown) => reasons.push(`${way}: ${messageOf(error)}`));
}

async function downloaded(env: Environment, say: Say, reasons: string[]): Promise<Engine | undefined> {
  if (mayDownload(env)) await attempt("The download", reasons, () => download(rootOf("download", env), env, say));
  else reasons.push("The download: HIVEFORGE_NO_DOWNLOADS=1 forbids it");
  return cached("download", env);
}

/**
 * The `pulumi` on the path if it is a tested one, else Pulumi's official download, else a build from its Go module.
 * @param reasons Gets why each way that was tried has failed.
 */
export async function findEngine(env: Environment, say: Say, reasons: string[] = []): Promise<Engine> {
  const found = await fromPath(env);
  if (typeof found !== "string") return found;
  const kept = cached("download", env) ?? cached("build", env);
  if (kept) return kept;

  reasons.push(`The path: ${found}`);
  const official = await downloaded(env, say, reasons);
  if (official) return official;
  await attempt("A build", reasons, () => buildWithGo(GO_CLI, cliOf("build", env), env, say));
  const built = cached("build", env);
  if (!built)
    throw lacking("No Pulumi engine could be found.", reasons, `${INSTALL_PULUMI}, or install Go to have it built.`);
  return built;
}

function lacking(what: string, reasons: string[], advice: string): Error {
  return new Error([what, ...reasons.map((reason) => `  ${reason}`), advice].join("\n"));
}

/** As `findEngine`, but the engine can also run Node.js programs and their dynamic providers. */
export async function engineForRuns(env: Environment, say: Say): Promise<Engine> {
  const reasons: string[] = [];
  const engine = await findEngine(env, say, reasons);
  const missing = (): string[] =>
    [LANGUAGE_HOST, DYNAMIC_LAUNCHER].filter((name) => !beside(engine.path, name) && !onPath(name, env));
  const bin = dirname(engine.path);
  if (engine.source === "build" && missing().includes(DYNAMIC_LAUNCHER)) addDynamicLauncher(bin);
  if (missing().length === 0) return engine;

  // Reasons are there only if the download has been tried just now.
  const official = cached("download", env) ?? (reasons.length === 0 ? await downloaded(env, say, reasons) : undefined);
  if (official) return official;
  if (engine.source === "build" && mayDownload(env)) {
    await attempt("A build", reasons, () => buildWithGo(GO_LANGUAGE_HOST, join(bin, LANGUAGE_HOST), env, say));
    if (missing().length === 0) return engineAt(engine.path, engine.version, "build");
  }
  throw lacking(
    `${engine.path} cannot run programs: it lacks ${missing().join(" and ")}.`,
    reasons,
    `${INSTALL_PULUMI}. The lab (--lab) and a dry run (--dry-run) do without.`,
  );
}
