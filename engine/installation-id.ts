import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { withScratchFolder } from "../core/files";
import type { Environment } from "../core/home";
import { managedRunOf } from "../core/managed-run";
import { run } from "../core/process";

/**
 * An installation is a backend. Its id is random, and is kept as the name of an empty stack there: every machine that
 * shares the backend reads the same one, and another or an emptied backend cannot arrive at it.
 */
const MARKER = "hiveforge-installation";

/** The ids among these names of stacks. Two first runs at the same moment make one each, and both count. */
export function installationsAmong(stackNames: readonly string[]): string[] {
  const pattern = new RegExp(`(?:^|/)${MARKER}\\.([0-9a-f]{16})$`);
  return stackNames.flatMap((name) => pattern.exec(name)?.[1] ?? []).sort();
}

/** Without the variable, the backend is not known for sure. Pulumi Cloud shows each user only some of the stacks. */
export function canBeInstallation({ PULUMI_BACKEND_URL: url }: Environment): boolean {
  return Boolean(url) && !/^(https?:|file:\/\/(?![/~]))/.test(`${url}`);
}

type Launcher = (args: string[], options: { cwd: string; env?: Environment }) => Promise<string>;

/** The program has no backend of its own to ask, so it runs the engine that is on its path. */
const onPath: Launcher = (args, { cwd, env }) =>
  run(["pulumi", ...args, "--non-interactive"], { cwd, env: { ...process.env, ...env } });

function inMarkerProject(launch: Launcher, args: string[], env?: Environment): Promise<string> {
  return withScratchFolder(async (cwd) => {
    writeFileSync(join(cwd, "Pulumi.yaml"), JSON.stringify({ name: MARKER, runtime: "nodejs" }));
    return launch(args, { cwd, env });
  });
}

/** The ids of the backend that this program runs in. */
export async function currentInstallations(): Promise<readonly string[]> {
  const told = managedRunOf(process.env)?.installations;
  if (told?.length) return told;
  const listed = JSON.parse(await inMarkerProject(onPath, ["stack", "ls", "--json"])) as { name: string }[];
  return installationsAmong(listed.map(({ name }) => name));
}

export async function createInstallation(env: Environment, launch = onPath): Promise<string> {
  const id = randomBytes(8).toString("hex");
  // The engine wants a passphrase even for a stack that will never hold anything.
  const hasPassphrase = env.PULUMI_CONFIG_PASSPHRASE || env.PULUMI_CONFIG_PASSPHRASE_FILE;
  const passphrase = hasPassphrase ? {} : { PULUMI_CONFIG_PASSPHRASE: id };
  await inMarkerProject(launch, ["stack", "init", `${MARKER}.${id}`, "--no-select"], passphrase);
  return id;
}
