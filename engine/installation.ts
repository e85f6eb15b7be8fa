import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Environment } from "../core/home";

/**
 * An installation is a backend. Its id is random, and is kept as the name of an empty stack there: every machine that
 * shares the backend reads the same one, and another or an emptied backend cannot arrive at it.
 */
const MARKER = "hiveforge-installation";

/** The ids that the library has seen, which saves a run that it drives a launch of the engine. */
export const INSTALLATIONS_VARIABLE = "HIVEFORGE_RUN_INSTALLATIONS";

/** The ids among these names of stacks. Two first runs at the same moment make one each, and both count. */
export function installationsAmong(stackNames: readonly string[]): string[] {
  const pattern = new RegExp(`(?:^|/)${MARKER}\\.([0-9a-f]{16})$`);
  return stackNames.flatMap((name) => pattern.exec(name)?.[1] ?? []).sort();
}

/** Without the variable, the backend is not known for sure. Pulumi Cloud shows each user only some of the stacks. */
export function canBeInstallation({ PULUMI_BACKEND_URL: url }: Environment): boolean {
  return Boolean(url) && !/^(https?:|file:\/\/(?![/~]))/.test(`${url}`);
}

async function pulumi(args: string[], env: Environment): Promise<string> {
  const cwd = mkdtempSync(join(tmpdir(), "hiveforge-"));
  try {
    writeFileSync(join(cwd, "Pulumi.yaml"), JSON.stringify({ name: MARKER, runtime: "nodejs" }));
    return (await promisify(execFile)("pulumi", [...args, "--non-interactive"], { cwd, env })).stdout;
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

export async function installationsOf(env: Environment): Promise<string[]> {
  const told = env.HIVEFORGE_RUN && env[INSTALLATIONS_VARIABLE];
  if (told) return told.split(",");
  const listed = JSON.parse(await pulumi(["stack", "ls", "--json"], env)) as { name: string }[];
  return installationsAmong(listed.map(({ name }) => name));
}

export async function createInstallation(env: Environment): Promise<string> {
  const id = randomBytes(8).toString("hex");
  // The engine wants a passphrase even for a stack that will never hold anything.
  const hasPassphrase = env.PULUMI_CONFIG_PASSPHRASE || env.PULUMI_CONFIG_PASSPHRASE_FILE;
  await pulumi(
    ["stack", "init", `${MARKER}.${id}`, "--no-select"],
    hasPassphrase ? env : { ...env, PULUMI_CONFIG_PASSPHRASE: id },
  );
  return id;
}
