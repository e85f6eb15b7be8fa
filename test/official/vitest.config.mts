import { defineConfig } from "vitest/config";

const MINUTE = 60_000;

/** One path through each thing that a plugin or the language host takes part in. */
export default defineConfig({
  test: {
    globalSetup: ["test/official/require-parts.ts", "test/support/lab-setup.ts"],
    tags: [{ name: "full" }],
    include: [
      "test/components/*.lab.test.ts",
      "test/components/outputs.full.test.ts",
      "test/engine/contract.lab.test.ts",
      "test/tenants/cloudflare.lab.test.ts",
      "test/tenants/{command,staging,shapes}.lab.test.ts",
      "test/tenants/{console,bake-linode,records,upgrade}.full.test.ts",
      "test/tenants/secrets*.test.ts",
      "test/tenants/spares/take.lab.test.ts",
      "test/control-plane/workers.full.test.ts",
    ],
    // Under CI, a suite that cannot run fails instead of being skipped.
    env: { CI: "true" },
    fileParallelism: false,
    testTimeout: 15 * MINUTE,
    hookTimeout: 30 * MINUTE,
  },
});
