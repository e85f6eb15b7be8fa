import { join } from "node:path";
import { start } from "../../core/process";
import type { TokenAccess } from "../organisation/keys";
import type { FoundToken } from "../token/pkcs11";
import type { WindowSettings } from "./open";
import { type ControlReply, resultOf } from "./socket";
import type { WindowStatus } from "./types";

export type ToDaemon = { address: TokenAccess["address"]; settings: WindowSettings } | { pin: string };
export type FromDaemon = { askPin: FoundToken } | { touch: true } | ControlReply<WindowStatus>;

/** Opens the window in a process that outlives this one. The PIN reaches it through a pipe. */
export async function openInBackground(
  { env, address, askPin, askTouch }: TokenAccess,
  settings: WindowSettings,
): Promise<WindowStatus> {
  const { process: daemon } = start([process.execPath, join(__dirname, "daemon.js")], {
    env,
    detached: true,
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  // If it has died, the end of the channel says so.
  const send = (message: ToDaemon): boolean => daemon.send(message, () => undefined);
  try {
    const reply = await new Promise<ControlReply<WindowStatus>>((resolve, reject) => {
      const died = "The window's process ended before it opened. Try without --background.";
      daemon.on("error", reject).on("disconnect", () => reject(new Error(died)));
      daemon.on("message", (message: FromDaemon) => {
        if ("askPin" in message) askPin(message.askPin).then((pin) => send({ pin: pin.reveal() }), reject);
        else if ("touch" in message) askTouch?.();
        else resolve(message);
      });
      send({ address, settings });
    });
    return resultOf(reply);
  } finally {
    if (daemon.connected) daemon.disconnect();
    daemon.unref();
  }
}
