import { firstAnswering } from "../../ssh/client";
import { jumpFailure } from "../../ssh/connect";
import { type JumpAddress, type PinnedJump, jumpHostKey } from "../../ssh/logins";
import type { Handler } from "./handler";

/** Pins the host key of a server's jump host. */
export const jumpHost: Handler<JumpAddress, Pick<PinnedJump, "pinnedKey">> = {
  isStale: (stored, inputs) =>
    stored.host !== inputs.host || stored.port !== inputs.port || jumpHostKey(inputs, stored) !== stored.pinnedKey,
  derive: async (inputs, stored) => ({
    pinnedKey:
      jumpHostKey(inputs, stored) ?? (await firstAnswering(inputs.host, [inputs.port]).catch(jumpFailure)).hostKey,
  }),
};
