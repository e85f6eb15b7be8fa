import { fork } from "node:child_process";
import { join } from "node:path";
import type { TokenAccess } from "../organisation/keys";
import type { FoundToken } from "../token/pkcs11";
import type { WindowSettings } from "./open";
import { type Outcome, resultOf } from "./socket";
import type { WindowStatus } from "./types";

export type ToDaemon = { address: TokenAccess["address"]; settings: WindowSettings } | { pin: string };
export type FromDaemon = { askPin: FoundToken } | { touch: true } | Outcome<WindowStatus>;

/** Opens the window in a process that outlives this one. The PIN reaches it through a pipe. */
export async function openInBackground(
  { env, address, askPin, askTouch }: TokenAccess,
  settings: WindowSettings,
): Promise<WindowStatus> {
  const daemon = fork(join(__dirname, "daemon.js"), {
    env,
    execArgv: [],
    detached: true,
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  // If it has died, the end of the channel says so.
  const tell = (message: ToDaemon): boolean => daemon.send(message, () => undefined);
  try {
    const outcome = await new Promise<Outcome<WindowStatus>>((resolve, reject) => {
      const died = "The window's process ended before it opened. Try without --background.";
      daemon.on("error", reject).on("disconnect", () => reject(new Error(died)));
      daemon.on("message", (message: FromDaemon) => {
        if ("askPin" in message) askPin(message.askPin).then((pin) => tell({ pin: pin.reveal() }), reject);
        else if ("touch" in message) askTouch?.();
        else resolve(message);
      });
      tell({ address, settings });
    });
    return resultOf(outcome);
  } finally {
    if (daemon.connected) daemon.disconnect();
    daemon.unref();
  }
}
