import { lockHolder } from "../../core/file-lock";
import type { Environment } from "../../core/home";
import type { LockHolder } from "../../core/lock";
import { poll } from "../../core/retry";
import { windowFolder } from "../paths";
import { clearCrashedWindow, killHolder, lockOf, signalHolder } from "./claim";
import { NoWindowError, callWindow } from "./socket";
import type { Closing } from "./types";

/** A window that is still opening, perhaps at the PIN's prompt, takes no command. After this long it gets SIGTERM. */
const INTERRUPT_AFTER_MS = 3_000;
const KILL_AFTER_MS = 20_000;

/** Resolves, with whether there was a window, once nothing of it is left. One that does not close is killed. */
export async function closeWindow(env: Environment): Promise<boolean> {
  const holder = await lockHolder(lockOf(env));
  const killed = holder !== undefined && !(await closesWhenAsked(env, holder));
  if (killed) await killHolder(lockOf(env));
  await clearCrashedWindow(env);
  if (killed) await recordKill(env, holder);
  return holder !== undefined;
}

async function closesWhenAsked(env: Environment, holder: LockHolder): Promise<boolean> {
  const began = performance.now();
  // Without a window's id, the holder may be another command that is clearing up after a crash.
  let interruptible = holder.window !== undefined;
  let answers = true;
  const look = async (): Promise<"closed" | "stuck" | undefined> => {
    if ((await lockHolder(lockOf(env)))?.pid !== holder.pid) return "closed";
    const waited = performance.now() - began;
    if (!answers || waited > KILL_AFTER_MS) return "stuck";
    if (interruptible && waited > INTERRUPT_AFTER_MS) {
      interruptible = false;
      await signalHolder(lockOf(env), "SIGTERM");
    }
    answers = await callWindow(windowFolder(env), "close").then(
      () => true,
      (error: unknown) => error instanceof NoWindowError,
    );
    return undefined;
  };
  return (await poll(look, { delayMs: 25 })) === "closed";
}

async function recordKill(env: Environment, { pid, window }: LockHolder): Promise<void> {
  const [{ enrollmentLog }, { stateOf }] = await Promise.all([import("../state/index.js"), import("./state.js")]);
  const closing: Closing = { reason: "command", detail: `Process ${pid} did not close it, and was killed.` };
  await enrollmentLog(stateOf(env)).append({ kind: "window-closed", window, ...closing });
}
