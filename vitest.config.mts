import { defineConfig } from "vitest/config";

const MINUTE = 60_000;
// Two cores hold one lab, so its test files take turns.
const inLab = { fileParallelism: false, testTimeout: 15 * MINUTE, hookTimeout: 30 * MINUTE };

export default defineConfig({
  test: {
    globalSetup: "test/support/lab-setup.ts",
    tags: [{ name: "full", description: "A variation that shares a lab test's tenant. `npm test` leaves it out." }],
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/**/*.lab.test.ts", "test/**/*.full.test.ts"],
          testTimeout: MINUTE,
          setupFiles: "test/support/fresh-modules.ts",
          // Vitest would keep a core for itself, which is half of two.
          maxWorkers: "100%",
        },
      },
      { test: { name: "lab", include: ["test/**/*.lab.test.ts"], sequence: { groupOrder: 1 }, ...inLab } },
      { test: { name: "full", include: ["test/**/*.full.test.ts"], sequence: { groupOrder: 2 }, ...inLab } },
    ],
  },
});
