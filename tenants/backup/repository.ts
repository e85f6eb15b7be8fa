/** Opens a repository, and tells one that is new from one that cannot be reached or opened. */
import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { InputError } from "../../core/errors";
import { homeOf, privateFolder } from "../../core/home";
import {
  defaultRepository,
  generatePassword,
  hasPassword,
  ownPasswordPath,
  passwordSource,
  passwordVariable,
} from "./repository-settings";
import { type Restic, ResticError } from "./restic";

/** Older versions of restic have one exit code for every failure, so only the bucket's own answer tells. */
const NOT_IN_BUCKET = /The specified (key|bucket) does not exist|NoSuchKey|NoSuchBucket/;
const WRONG_PASSWORD = /wrong password or no key found/;

function isVacantFolder({ location: { address, setting }, env }: Restic): boolean {
  if (existsSync(join(address, "config"))) return false;
  if (!existsSync(address)) {
    if (existsSync(dirname(address)) || address === defaultRepository(env)) return true;
    throw InputError.at(setting, `There is no folder ${dirname(address)}. Mount its disk, or make it.`);
  }
  if (statSync(address).isDirectory() && readdirSync(address).every((name) => name === "lost+found")) return true;
  throw InputError.at(setting, `${address} is neither a restic repository nor an empty folder. Name one that is.`);
}

function passwordError({ location: { address }, env }: Restic): InputError {
  const problem = hasPassword(env)
    ? `The password in ${passwordSource(env)} does not open ${address}.`
    : `${address} needs its password, and none is set.`;
  const fix = `Set RESTIC_PASSWORD or RESTIC_PASSWORD_FILE to the right one. One that hiveforge made is in ${ownPasswordPath(env)} on the machine of the first backup.`;
  return InputError.at(passwordVariable(env) ?? "RESTIC_PASSWORD", `${problem} ${fix}`);
}

/** True if the repository opens, and false only if its place is known to hold none. */
export async function repositoryExists(restic: Restic): Promise<boolean> {
  const { address, isFolder } = restic.location;
  if (isFolder && isVacantFolder(restic)) return false;
  try {
    await restic.run("cat", "config", "--no-lock");
    return true;
  } catch (error) {
    if (!(error instanceof ResticError)) throw error;
    if (WRONG_PASSWORD.test(error.errorText)) throw passwordError(restic);
    if (!isFolder && NOT_IN_BUCKET.test(error.errorText)) return false;
    const fix = isFolder ? "" : " Check the URL, $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY.";
    throw new Error(`Cannot open the repository ${address}.${fix} restic says: ${error.errorText}`);
  }
}

/**
 * Makes sure that there is a repository to write to.
 * @param wasUsed Whether a backup once went there. An empty folder is then most likely a disk that is not mounted.
 */
export async function ensureRepository(
  restic: Restic,
  wasUsed: () => Promise<boolean>,
  warn: (message: string) => void,
): Promise<void> {
  if (await repositoryExists(restic)) return;
  const { location, env } = restic;
  const isOwnPassword = passwordVariable(env) === undefined;
  if (await wasUsed()) {
    const password = isOwnPassword ? ` --password-file ${ownPasswordPath(env)}` : "";
    throw InputError.at(
      location.setting,
      `${location.address} held this tenant's backups, and now there is no repository. If its disk is not mounted, ` +
        `mount it. To start afresh, run \`restic init --repo ${location.address}${password}\`.`,
    );
  }
  if (isOwnPassword) generatePassword(env);
  if (location.isFolder) privateFolder(location.address);
  // Another tenant's first backup may have got there first.
  await restic.run("init").catch(async (error: unknown) => {
    if (!(await repositoryExists(restic).catch(() => false))) throw error;
  });
  warn(
    `${location.address} is a new repository. Keep a copy of its password, which is in ${passwordSource(env)}, ` +
      "away from this machine: no backup can be read without it.",
  );
  if (dirname(location.address) === homeOf(env)) {
    warn("These backups are on this machine alone. --repo puts them on another disk or in an S3 bucket.");
  }
}
