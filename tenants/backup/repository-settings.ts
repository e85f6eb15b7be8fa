/** Where the repository is and what opens it. None of this ever reaches a server. */
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { InputError } from "../../core/errors";
import { createFileOnce, readIfPresent } from "../../core/files";
import { type Environment, homeOf, privateFolder } from "../../core/home";

const PASSWORD_VARIABLES = ["RESTIC_PASSWORD_COMMAND", "RESTIC_PASSWORD_FILE", "RESTIC_PASSWORD"];

export interface Location {
  /** A full path, or an `s3:` URL. */
  address: string;
  /** The flag or variable that named it, for errors. */
  setting: string;
  isFolder: boolean;
}

export function defaultRepository(env: Environment): string {
  return join(homeOf(env), "backups");
}

function chosenRepository(given: string | undefined, env: Environment): [setting: string, value: string] {
  if (given !== undefined) return ["--repo", given];
  for (const variable of ["HIVEFORGE_BACKUP_REPOSITORY", "RESTIC_REPOSITORY"]) {
    if (env[variable]) return [variable, env[variable]];
  }
  const file = env.RESTIC_REPOSITORY_FILE;
  if (file) return ["RESTIC_REPOSITORY_FILE", readIfPresent(file) ?? ""];
  return ["--repo", defaultRepository(env)];
}

/** Whether the operator has named a repository, as opposed to leaving it to the default. */
export function hasRepository(env: Environment): boolean {
  return chosenRepository(undefined, env)[0] !== "--repo";
}

export function locateRepository(given: string | undefined, env: Environment): Location {
  const [setting, text] = chosenRepository(given, env);
  const value = text.trim();
  const wanted = "Give a folder, or a URL such as s3:https://HOST/BUCKET.";
  if (!value) throw InputError.at(setting, `names no repository. ${wanted}`);
  // One letter is a drive on Windows. The rest of the value is never shown, as it may hold a password.
  const scheme = /^([a-z][a-z0-9]+):/i.exec(value)?.[1];
  if (scheme === undefined || scheme === "local") {
    return { address: resolve(value.replace(/^local:/, "")), setting, isFolder: true };
  }
  if (scheme !== "s3") throw InputError.at(setting, `"${scheme}:" repositories are not supported. ${wanted}`);
  if (value.includes("@")) {
    throw InputError.at(setting, "may not hold credentials. Set $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY.");
  }
  return { address: value.replace(/\/+$/, ""), setting, isFolder: false };
}

export function ownPasswordPath(env: Environment): string {
  return join(homeOf(env), "backup-password");
}

/** The first of restic's variables that is set, in restic's own order. */
export function passwordVariable(env: Environment): string | undefined {
  return PASSWORD_VARIABLES.find((variable) => env[variable]);
}

/** Names where the password is, or will be, kept. */
export function passwordSource(env: Environment): string {
  const variable = passwordVariable(env);
  return variable ? `$${variable}` : ownPasswordPath(env);
}

export function hasPassword(env: Environment): boolean {
  return passwordVariable(env) !== undefined || existsSync(ownPasswordPath(env));
}

export function generatePassword(env: Environment): void {
  privateFolder(homeOf(env));
  createFileOnce(ownPasswordPath(env), `${randomBytes(32).toString("base64url")}\n`);
}

export function resticEnvironment({ address }: Location, env: Environment): Environment {
  // With no password at all, a wrong one still tells a repository that is there from one that is not.
  const own = hasPassword(env) ? { RESTIC_PASSWORD_FILE: ownPasswordPath(env) } : { RESTIC_PASSWORD: "none is set" };
  return {
    ...env,
    ...(passwordVariable(env) === undefined && own),
    RESTIC_REPOSITORY: address,
    RESTIC_REPOSITORY_FILE: undefined,
    // restic reads `--time` as local time.
    TZ: "UTC",
  };
}

/** The values to keep out of errors and the log. */
export function repositorySecrets(env: Environment): string[] {
  return [env.RESTIC_PASSWORD, env.AWS_SECRET_ACCESS_KEY, env.AWS_SESSION_TOKEN].flatMap((value) => value ?? []);
}
