/** Whether this process can make backups, into the repository that the fleet has. */
import { accessSync, constants, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { InputError, type Problem, messageOf } from "../../core/errors";
import type { Environment } from "../../core/home";
import type { Sql } from "../../database/sql";
import { repositoryExists } from "../../tenants/backup/repository";
import { hasRepository, passwordVariable } from "../../tenants/backup/repository-settings";
import { Restic, ResticError } from "../../tenants/backup/restic";
import { resticFor } from "../../tenants/backup/snapshots";
import { firstRow } from "../db/queries";
import type { Plane } from "../plane";
import type { Target } from "../settings";

const WHY = "The control plane backs tenants up on schedule, and before it destroys one.";
const SETTING = "HIVEFORGE_BACKUP_REPOSITORY";

/** It makes no repository: one made in the folder of a disk that is not mounted would pass for the real one. */
async function tryNewRepository({ location, env }: Restic): Promise<void> {
  if (location.isFolder) {
    let folder = location.address;
    while (!existsSync(folder)) folder = dirname(folder);
    accessSync(folder, constants.W_OK);
  }
  if (passwordVariable(env) === undefined) return;
  // A password's file or command is only known to work once restic has used it.
  const address = mkdtempSync(join(tmpdir(), "hiveforge-"));
  await new Restic({ ...location, address, isFolder: true }, env)
    .run("init", "--no-cache")
    .finally(() => rmSync(address, { recursive: true, force: true }));
}

async function tryRepository(restic: Restic): Promise<void> {
  if (!(await repositoryExists(restic))) return tryNewRepository(restic);
  // This takes a lock, and so writes. Another's lock, as during `restic prune`, will pass.
  await restic.run("list", "keys").catch((error: unknown) => {
    if (!(error instanceof ResticError && error.errorText.includes("already locked"))) throw error;
  });
}

/** @returns A line that says where backups go. @throws InputError if none could be made. */
export async function checkRepository(env: Environment, target: Target): Promise<string> {
  const named = (path: string): string => (path === "--repo" ? SETTING : path);
  let setting = SETTING;
  try {
    const restic = resticFor({ env });
    const { address, isFolder } = restic.location;
    setting = named(restic.location.setting);
    // Jobs that run in the lab have another network than this process.
    if (isFolder || !target.command) await tryRepository(restic);
    const advice = hasRepository(env) ? "" : ` That is on this machine alone: ${SETTING} names another place.`;
    return `Tenants are backed up to ${address}.${advice}`;
  } catch (error) {
    const problems: readonly Problem[] =
      error instanceof InputError
        ? error.problems
        : [{ path: setting, message: `cannot be used. ${messageOf(error)}` }];
    throw new InputError(problems.map(({ path, message }) => ({ path: named(path), message: `${message} ${WHY}` })));
  }
}

export const NO_REPOSITORY = `This fleet has had a backup repository, and this worker has none. Set ${SETTING}.`;

export async function fleetHasRepository(db: Sql): Promise<boolean> {
  return (await firstRow<object>(db, "SELECT FROM plane_installation WHERE backs_up")) !== undefined;
}

/** A process that was started without the fleet's repository must not put backups where nobody looks for them. */
export async function missingRepository({ db, env }: Plane): Promise<string | undefined> {
  if (hasRepository(env) || !(await fleetHasRepository(db))) return undefined;
  return `${NO_REPOSITORY} To use the default one instead, start \`serve\` once with --forget-backups.`;
}
