import { enrollment } from "../../enrollment/client";
import type { Handler } from "./handler";

/** Comes before a created server and goes after it, and takes its node out of the organisation when it goes. */
export const membership: Handler<{ node: string }, object> = {
  isStale: (stored, inputs) => stored.node !== inputs.node,
  derive: async () => ({}),
  async deleted({ node }) {
    const undone = await (await enrollment()).revokeServer(process.env, node);
    if (undone) console.warn(undone);
  },
};
