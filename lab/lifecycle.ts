import { randomBytes } from "node:crypto";
import { accessSync, constants, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../core/errors";
import { withLock } from "../core/file-lock";
import { replaceFile } from "../core/files";
import { privateFolder, type Environment } from "../core/home";
import { run } from "../core/process";
import { launchDaemon } from "./daemon/launch";
import { pathsOf, type LabPaths } from "./paths";
import { labOf, runningLab } from "./running";
import { Cgroup, cgroupMount } from "./system/cgroup";
import { removeTree } from "./system/folders";
import { installHostPackages } from "./system/packages";
import type { Lab, LabState, Part, Say } from "./types";

/** Why this machine cannot run the lab, if it cannot. */
export function labUnavailable(): string | undefined {
  if (process.platform !== "linux") return "the lab needs Linux";
  if (process.getuid?.() !== 0) return "the lab needs root";
  if (!existsSync("/usr/bin/apt-get")) return "the lab needs Debian, or another system with apt";
  if (!existsSync("/proc/sys/net/ipv6")) return "the lab needs a kernel with IPv6";
  try {
    accessSync(cgroupMount() ?? "", constants.W_OK);
    return undefined;
  } catch {
    return "the lab needs a writable cgroup2 file system, which a container has only when it is privileged";
  }
}

/** Returns the lab, starting it first unless it is up. */
export async function startLab(env: Environment, say: Say): Promise<Lab> {
  const obstacle = labUnavailable();
  if (obstacle) throw InputError.at("--lab", `${obstacle}. --dry-run needs only Node.js.`);
  const paths = pathsOf(env);
  if (paths.home.includes(":")) {
    throw InputError.at(
      "HIVEFORGE_HOME",
      "the lab's programs cannot go on the PATH from a folder with a colon. Choose another.",
    );
  }
  return (
    (await runningLab(env)) ?? withLabLock(paths, async () => (await runningLab(env)) ?? startAfresh(paths, env, say))
  );
}

/** Ends the lab and all that runs in it, in whatever state it is. Its tenants' audit logs stay. */
export async function stopLab(env: Environment): Promise<void> {
  const paths = pathsOf(env);
  const obstacle = labUnavailable();
  if (obstacle && existsSync(paths.run)) throw InputError.at("lab down", `${obstacle}.`);
  if (obstacle) return;
  await (existsSync(paths.home) ? withLabLock(paths, () => clearAway(paths)) : clearAway(paths));
}

function withLabLock<T>(paths: LabPaths, work: () => Promise<T>): Promise<T> {
  return withLock(join(privateFolder(paths.home), "lab.lock"), { waitMs: Infinity }, work);
}

async function startAfresh(paths: LabPaths, env: Environment, say: Say): Promise<Lab> {
  say(
    existsSync(paths.state) ? "The lab had stopped, and its tenants with it. Starting it afresh" : "Starting the lab",
  );
  await clearAway(paths);
  await removeTree(paths.logs);
  for (const folder of [paths.run, paths.logs, paths.stacks, paths.cache]) privateFolder(folder);

  // Both are awaited to their end, so that neither is still at work when a failed start is cleared away.
  const starting = [startDaemon(paths, env, say), startPulumi(paths, env, say)] as const;
  await Promise.allSettled(starting);
  try {
    const [daemon, pulumi] = await Promise.all(starting);
    const state = { ...daemon, env: { ...daemon.env, ...pulumi.env }, parts: [...daemon.parts, ...pulumi.parts] };
    // This file is what says that the start was finished.
    replaceFile(paths.state, JSON.stringify(state));
    return labOf(env, state);
  } catch (error) {
    await clearAway(paths);
    throw error;
  }
}

async function startDaemon(paths: LabPaths, env: Environment, say: Say): Promise<LabState> {
  await installHostPackages(env, say);
  // It outlives the stacks, because plain Pulumi leaves a salt for it in the user's own stack files.
  if (!existsSync(paths.passphrase)) {
    writeFileSync(paths.passphrase, randomBytes(24).toString("base64url"), { mode: 0o600 });
  }
  if (!existsSync(paths.operatorKey)) {
    await run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab-operator", "-f", paths.operatorKey]);
  }
  return launchDaemon(paths, env, say);
}

async function startPulumi(paths: LabPaths, env: Environment, say: Say): Promise<Pick<LabState, "env" | "parts">> {
  // It loads the Pulumi SDK, which every command that imports the lab would otherwise wait for.
  const { installPulumi } = await import("./plugins/install.js");
  const { env: settings, standIns, official } = await installPulumi(join(paths.run, "pulumi"), env, say);
  // Later callers bring a path of their own, so only what is added to it is kept.
  const added = settings.PATH?.split(":").filter((folder) => folder.startsWith(paths.run)) ?? [];
  return {
    env: { ...settings, PATH: added.join(":") },
    parts: [
      ...["engine", ...official].map((name): Part => ({
        name: `Pulumi ${name}`,
        kind: "real",
        detail: "Pulumi's own",
      })),
      ...standIns.map((name): Part => ({ name: `Pulumi ${name}`, kind: "stand-in", detail: "the lab's own plugin" })),
    ],
  };
}

/** Every mount, link and namespace of the lab is held by its processes alone, and goes with them. */
async function clearAway(paths: LabPaths): Promise<void> {
  if (readFileSync("/proc/self/cgroup", "utf8").includes(`/${paths.cgroup}/`)) {
    throw InputError.at("lab", "it cannot be stopped or restarted from inside. Run this outside `lab exec`.");
  }
  await Cgroup.named(paths.cgroup).destroy();
  await removeTree(paths.run, paths.stacks, paths.stackIndex);
}
