import type { Handler } from "./handler";

/**
 * Keeps the seeds of the SSH keys that a rotation has replaced and that a server may still accept. `rotate` writes them
 * into its outputs, and no run of the engine changes them.
 */
export const retiredKeys: Handler<object, { seeds: string[] }> = {
  isStale: () => false,
  derive: async () => ({ seeds: [] }),
};
