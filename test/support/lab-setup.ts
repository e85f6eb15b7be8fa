import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { TestProject } from "vitest/node";
import { SYSTEM_PATH } from "../../lab/system/path";

declare module "vitest" {
  interface ProvidedContext {
    labTestHome: string;
  }
}

/** Chooses one home for the lab of a whole run. The first suite that needs the lab starts it. */
export default function setup(project: TestProject) {
  const kept = process.env.HIVEFORGE_TEST_HOME;
  const home = kept ? resolve(kept) : mkdtempSync(join(tmpdir(), "hf-"));
  project.provide("labTestHome", home);
  // Tests run programs such as `ip`, which the PATH of a CI job may lack.
  process.env.PATH = `${process.env.PATH}:${SYSTEM_PATH}`;
  return async () => {
    if (kept) return;
    if (readdirSync(home).length > 0) {
      const { stopLab } = await import("../../lab/index.js");
      await stopLab({ ...process.env, HIVEFORGE_HOME: home });
    }
    rmSync(home, { recursive: true, force: true });
  };
}
