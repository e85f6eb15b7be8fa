import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { Secret } from "../core/secret";
import { streamingInput } from "../host/backup/phases";
import { LAUNCHER } from "../host/render";
import { type StepResult, parseReport } from "../host/report";
import type { Phase } from "../host/steps";
import { type Login, SshError, connect } from "./client";

/**
 * Runs a phase that carries data. A step that fails is among the results.
 * @param wire Is handed the data's two directions. It must read the one, and SSH's window slows the sender to its pace.
 */
export async function streamPhase(
  login: Login,
  phase: Phase,
  wire: (data: Duplex) => void,
  signal?: AbortSignal,
): Promise<StepResult[]> {
  const input = streamingInput(phase, login.password === undefined ? undefined : new Secret(login.password));
  const client = await connect(login);
  let onAbort = (): void => undefined;
  try {
    signal?.throwIfAborted();
    return await new Promise((resolve, reject) => {
      const lost = (): void => reject(new SshError("unreachable", `The connection to ${login.host} was lost.`));
      onAbort = () => reject(signal?.reason);
      signal?.addEventListener("abort", onAbort);
      client.on("error", lost).exec(LAUNCHER, (error, channel) => {
        if (error) return lost();
        const report = text(channel.stderr).catch(() => "");
        const finish = async (code?: number): Promise<void> => {
          if (typeof code !== "number") return lost();
          const steps = parseReport(await report);
          if (steps.length > 0) return resolve(steps);
          reject(
            new Error(`${login.user} cannot run commands as root on ${login.host}: ${(await report).slice(-500)}`),
          );
        };
        channel.on("error", lost).on("close", (code?: number) => void finish(code));
        channel.write(input);
        wire(channel);
      });
    });
  } finally {
    signal?.removeEventListener("abort", onAbort);
    client.destroy();
  }
}
