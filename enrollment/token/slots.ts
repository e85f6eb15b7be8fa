/* What a module shows without a PIN. A failed call says that a token is busy, and never that it is gone. */
import { X509Certificate } from "node:crypto";
import { InputError, unlessThrows } from "../../core/errors";
import type { Environment } from "../../core/home";
import { poll, retry } from "../../core/retry";
import { type Slot, parseSlots, runTool } from "./tool";
import { TokenBusyError } from "./types";

/** Longer than another program holds a YubiKey while it waits for a touch, which is 15 s. */
const BUSY_MS = 30_000;
const PAUSE_MS = 250;
/** How pkcs11-tool lists a reader whose card it could not talk to. */
const UNREADABLE_SLOT = /GetSlotInfo failed[^)\n]*|C_GetTokenInfo\(\) failed.*|token not recognized/;

export interface Listing {
  slots: Slot[];
  /** Why a token that is plugged in may be missing from `slots`. */
  trouble?: string;
}

/** Tries `work` again for as long as the token may merely be busy. */
export function whileBusy<T>(
  work: () => Promise<T>,
  { signal, ms = BUSY_MS }: { signal?: AbortSignal; ms?: number },
): Promise<T> {
  const retryIf = (error: unknown): boolean => error instanceof TokenBusyError && !signal?.aborted;
  return retry(work, { retryIf, timeoutMs: ms, delayMs: PAUSE_MS });
}

export async function listSlots(env: Environment, module: string): Promise<Listing> {
  // With --list-token-slots, OpenSC leaves out a card that another program holds, as if it had been pulled.
  const { ok, output, errorText } = await runTool(env, module, ["--list-slots"]);
  if (/Failed to load pkcs11 module/.test(errorText)) {
    const fix = "Give the path of the token's PKCS#11 module.";
    throw InputError.at("--module", `${module} did not load (${errorText}). ${fix}`);
  }
  const failure = ok || /No slots?\b/.test(errorText) ? undefined : errorText || "pkcs11-tool failed";
  return { slots: parseSlots(output.toString()), trouble: failure ?? UNREADABLE_SLOT.exec(output.toString())?.[0] };
}

/** Undefined if the token has been pulled. @throws TokenBusyError */
export async function slotOf(env: Environment, module: string, serial: string): Promise<Slot | undefined> {
  const look = async (): Promise<Slot | undefined> => {
    const { slots, trouble } = await listSlots(env, module);
    const slot = slots.find((each) => each.serial === serial);
    if (!slot && trouble) throw new TokenBusyError(trouble);
    return slot;
  };
  // Twice, because a pcscd that is restarting lists no reader for a moment.
  return poll(look, { attempts: 2, delayMs: PAUSE_MS });
}

/** Undefined if the token has none with that id. @throws TokenBusyError */
export async function certificateOn(
  env: Environment,
  module: string,
  slot: Slot,
  id: string,
): Promise<string | undefined> {
  const args = ["--slot", slot.id, "--read-object", "--type", "cert", "--id", id];
  const { ok, output, errorText } = await runTool(env, module, args);
  if (!ok && !/object not found/.test(errorText)) throw new TokenBusyError(errorText);
  return unlessThrows(() => new X509Certificate(output).toString());
}
