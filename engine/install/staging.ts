import { existsSync, mkdtempSync, readdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { lockHolder, withLock } from "../../core/file-lock";
import { makeFolder } from "../../core/files";
import { type Environment, cacheOf, privateFolder } from "../../core/home";

export type Say = (line: string) => void;

const DRAFT = "draft-";
const LONGEST_INSTALL_MS = 2 * 60 * 60 * 1000;

export const enginesOf = (env: Environment): string => join(cacheOf(env), "engine");

/**
 * Makes `target` in a scratch folder and moves it into place whole, one process at a time.
 *
 * @param make Returns the path of what it made.
 */
export async function installOnce(
  target: string,
  env: Environment,
  say: Say,
  make: (scratch: string) => Promise<string>,
): Promise<void> {
  const engines = privateFolder(enginesOf(env));
  const lockPath = join(engines, "lock");
  const holder = await lockHolder(lockPath);
  if (holder) say(`Waiting for process ${holder.pid}, which is installing Pulumi.`);
  const sweep = (): void => {
    for (const name of readdirSync(engines)) {
      if (name.startsWith(DRAFT)) rmSync(join(engines, name), { recursive: true, force: true });
    }
  };
  await withLock(lockPath, { waitMs: LONGEST_INSTALL_MS }, async () => {
    try {
      if (existsSync(target)) return;
      // An interrupted install leaves its scratch folder behind.
      sweep();
      const made = await make(mkdtempSync(join(engines, DRAFT)));
      makeFolder(dirname(target));
      renameSync(made, target);
    } finally {
      sweep();
    }
  });
}
