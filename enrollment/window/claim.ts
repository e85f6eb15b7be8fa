import { readdirSync } from "node:fs";
import { join } from "node:path";
import { acquireLock, holderPid, lockHolder } from "../../core/file-lock";
import { type Environment, privateFolder } from "../../core/home";
import { type Lock, LockHeldError } from "../../core/lock";
import { sendSignal } from "../../core/process";
import { poll } from "../../core/retry";
import { enrollmentFolder, gatewayLock, windowFolder } from "../paths";
import { windowStatus } from "./client";
import { hasScratch, wipeScratch } from "./scratch";
import { removeSocket } from "./socket";

/** How long a gateway that has lost its window gets to end in good order. */
const ORPHAN_MS = 3_000;
const KILL_MS = 30_000;

export const lockOf = (env: Environment): string => join(windowFolder(env), "lock");

/** Takes this machine's one window, and clears what a crashed one left. */
export async function claimWindow(env: Environment, window?: string): Promise<Lock & { crashed: boolean }> {
  const open = await windowStatus(env);
  if (open) {
    throw new Error(
      `A window is open already: ${open.admin} opened it at ${open.openedAt}. Use it, or run \`hiveforge enroll close\`.`,
    );
  }
  privateFolder(windowFolder(env));
  // It waits a little for one that is just closing.
  const lock = await acquireLock(lockOf(env), {
    holder: window ? { window } : {},
    waitMs: 3_000,
    refusal: ({ pid }) => new Error(`Process ${pid} is opening or closing a window. Wait for it, or stop it.`),
  });
  const crashed = hasScratch(env);
  if (crashed) await endOrphanedGateways(env);
  wipeScratch(env);
  removeSocket(windowFolder(env));
  return { crashed, release: () => lock.release() };
}

/** Clears what a crashed window left, and says whether there was one. */
export async function clearCrashedWindow(env: Environment): Promise<boolean> {
  if (!hasScratch(env) || (await lockHolder(lockOf(env)))) return false;
  const claim = await claimWindow(env);
  await claim.release();
  return claim.crashed;
}

/** A gateway ends with its window, unless it is suspended or stuck. Every state is looked at, as the record may be damaged. */
async function endOrphanedGateways(env: Environment): Promise<void> {
  for (const name of readdirSync(enrollmentFolder(env)).filter((entry) => /^state-[0-9a-f]+$/.test(entry))) {
    const lock = gatewayLock(join(enrollmentFolder(env), name));
    await signalHolder(lock, "SIGCONT", { group: true });
    if (!(await isFreedWithin(lock, ORPHAN_MS))) await killHolder(lock, { group: true });
  }
}

/** With `group`, the signal goes to the process group that the holder leads. */
export async function signalHolder(lock: string, signal: NodeJS.Signals, { group = false } = {}): Promise<void> {
  const pid = await holderPid(lock);
  if (pid) sendSignal(group ? -pid : pid, signal);
}

export async function killHolder(lock: string, options?: { group: boolean }): Promise<void> {
  await signalHolder(lock, "SIGKILL", options);
  if (await isFreedWithin(lock, KILL_MS)) return;
  const holder = await lockHolder(lock);
  if (holder) throw new LockHeldError(lock, holder);
}

function isFreedWithin(lock: string, timeoutMs: number): Promise<boolean | undefined> {
  return poll(async () => !(await lockHolder(lock)), { delayMs: 25, timeoutMs });
}
