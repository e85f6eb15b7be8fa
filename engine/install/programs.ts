/** The programs that make up an engine, and how to find one that is installed. */
import { randomUUID } from "node:crypto";
import { accessSync, chmodSync, constants, copyFileSync, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import type { Environment } from "../../core/home";

export const ENGINE_VERSION = "3.248.0";
/** engine/ relies on what Pulumi does not promise, so it uses only the engines that test/engine/contract.lab.test.ts has passed on. */
export const TESTED_ENGINES = "3.248.x";

const onWindows = process.platform === "win32";

export const CLI = onWindows ? "pulumi.exe" : "pulumi";
export const LANGUAGE_HOST = onWindows ? "pulumi-language-nodejs.exe" : "pulumi-language-nodejs";
export const DYNAMIC_LAUNCHER = onWindows ? "pulumi-resource-pulumi-nodejs.cmd" : "pulumi-resource-pulumi-nodejs";

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Relative entries of PATH are passed over, so that the working folder cannot supply a program. */
export function onPath(name: string, env: Environment): string | undefined {
  return (env.PATH ?? env.Path ?? "")
    .split(delimiter)
    .filter(isAbsolute)
    .map((folder) => join(folder, name))
    .find(isExecutable);
}

export function beside(cli: string, name: string): string | undefined {
  return [realpathSync(cli), cli].map((path) => join(dirname(path), name)).find(isExecutable);
}

/** Makes a file under another name first, so that nobody runs half of it and a running copy is left alone. */
export function putInPlace(path: string, make: (draft: string) => void): void {
  const draft = `${path}.${randomUUID()}`;
  try {
    make(draft);
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** The script that runs dynamic providers comes with the SDK as well as with the CLI. */
export function addDynamicLauncher(bin: string): void {
  putInPlace(join(bin, DYNAMIC_LAUNCHER), (draft) => {
    copyFileSync(join(dirname(require.resolve("@pulumi/pulumi/package.json")), DYNAMIC_LAUNCHER), draft);
    chmodSync(draft, 0o755);
  });
}
