import { randomBytes } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { backendFolder } from "../audit/backend-folder";
import { InputError, unlessThrows } from "../core/errors";
import { createFileOnce, ifPresent, readIfPresent } from "../core/files";
import { type Environment, homeOf, privateFolder } from "../core/home";
import { SCHEMA_VARIABLE, databaseSettings } from "../database/settings";
import { backendUrl, withVerifiedTls } from "./storage/postgres-settings";

export function passphrasePath(env: Environment): string {
  return env.PULUMI_CONFIG_PASSPHRASE_FILE
    ? resolve(env.PULUMI_CONFIG_PASSPHRASE_FILE)
    : join(homeOf(env), "passphrase");
}

export function hasPassphrase(env: Environment): boolean {
  return Boolean(env.PULUMI_CONFIG_PASSPHRASE || env.PULUMI_CONFIG_PASSPHRASE_FILE) || existsSync(passphrasePath(env));
}

/** As the engine reads it. */
export function readPassphrase(env: Environment): string {
  if (env.PULUMI_CONFIG_PASSPHRASE) return env.PULUMI_CONFIG_PASSPHRASE;
  const text = readIfPresent(passphrasePath(env));
  if (text !== undefined) return text.trim();
  throw InputError.at("PULUMI_CONFIG_PASSPHRASE_FILE", `There is no file ${passphrasePath(env)}. Check the path.`);
}

/** Only for a backend with no stack in it: with a second passphrase, half of the stacks would not open. */
export function generatePassphrase(env: Environment): void {
  if (/^(1|true)$/i.test(env.CI ?? "") && backendFolder(env) === undefined) {
    const loss =
      "A generated one would go with this CI runner's files, and the stacks that outlast them could never be opened.";
    throw InputError.at("PULUMI_CONFIG_PASSPHRASE", `is not set. ${loss} Set it, and HIVEFORGE_AUDIT_KEY, as secrets.`);
  }
  privateFolder(homeOf(env));
  createFileOnce(passphrasePath(env), `${randomBytes(32).toString("base64url")}\n`);
}

/** Says where the passphrase came from, and what a slip may have left in it. */
function sourceOf(env: Environment): string[] {
  const given = env.PULUMI_CONFIG_PASSPHRASE;
  if (given)
    return given === given.trim() ? [] : ["It has white space around it, such as a Windows line ending, which counts."];
  const [path, text] = [passphrasePath(env), unlessThrows(() => readPassphrase(env))];
  return text === undefined ? [] : [text ? `It was read from ${path}.` : `${path} is empty.`];
}

export function passphraseError(problem: string, env: Environment): InputError {
  const file = passphrasePath({ HIVEFORGE_HOME: homeOf(env) });
  const isInFile = !env.PULUMI_CONFIG_PASSPHRASE && env.PULUMI_CONFIG_PASSPHRASE_FILE;
  const fix = isInFile
    ? "Name a file that holds the right one."
    : `Set it, or PULUMI_CONFIG_PASSPHRASE_FILE, or copy the file ${file} from a machine that has the right one.`;
  return InputError.at(
    `PULUMI_CONFIG_PASSPHRASE${isInFile ? "_FILE" : ""}`,
    [problem, ...sourceOf(env), fix].join(" "),
  );
}

/** Makes sure that a new stack can be encrypted. Pulumi Cloud needs no passphrase. */
export function requirePassphrase(env: Environment, backend: { isEmpty: boolean; isDatabase: boolean }): void {
  if (hasPassphrase(env)) return;
  if (backend.isDatabase) throw passphraseError("No passphrase is set.", env);
  if (/^https?:/.test(env.PULUMI_BACKEND_URL ?? "")) return;
  if (!backend.isEmpty) throw passphraseError("This backend holds stacks, and no passphrase is set.", env);
  generatePassphrase(env);
}

/** Whether the backend is known to be empty without asking the engine. */
export function hasNoStacks(env: Environment): boolean {
  const folder = backendFolder(env);
  if (folder === undefined) return false;
  const files = ifPresent(() => readdirSync(join(folder, ".pulumi", "stacks"), { recursive: true, encoding: "utf8" }));
  return !files?.some((file) => /\.json(\.gz|\.zst)?$/.test(file));
}

/** The variables that point the engine at hiveforge's stacks. The default backend and its passphrase are made here. */
export function pulumiSettings(env: Environment): Record<string, string> {
  if (!hasPassphrase(env) && hasNoStacks(env)) generatePassphrase(env);
  const folder = backendFolder(env);
  const query = /\?.*/.exec(env.PULUMI_BACKEND_URL ?? "")?.[0] ?? "";
  const database = databaseSettings(env);
  const remote = database ? backendUrl(database) : withVerifiedTls(`${env.PULUMI_BACKEND_URL}`, env.PGHOST);
  return {
    HIVEFORGE_HOME: homeOf(env),
    // The engine runs in a folder of its own, where a relative path would mean something else.
    PULUMI_BACKEND_URL: folder === undefined ? remote : `file://${privateFolder(folder)}${query}`,
    PULUMI_SKIP_UPDATE_CHECK: "true",
    ...(database && { [SCHEMA_VARIABLE]: database.schema }),
    // Looking for stacks in the old layout costs a pass over the whole table at each launch.
    ...(database && { PULUMI_DIY_BACKEND_NO_LEGACY_WARNING: "true" }),
    ...(!env.PULUMI_CONFIG_PASSPHRASE && hasPassphrase(env) && { PULUMI_CONFIG_PASSPHRASE_FILE: passphrasePath(env) }),
  };
}
