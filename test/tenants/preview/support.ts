import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect } from "vitest";
import type { FilePreview } from "../../../tenants/preview/types";
import { type EngineWorld, startEngineWorld } from "../../support/engine-world";

export const ACME = {
  name: "Acme",
  servers: [
    { role: "vpn", label: "a" },
    { role: "vpn", label: "b", cloud: "hetzner" },
  ],
};

export const changes = ({ resources }: FilePreview) =>
  resources.map(({ action, kind, label }) => `${action} ${kind} ${label}`);

/** An engine for a suite, with an operator who runs `up` and a reviewer who previews. */
export function previewWorld() {
  const world = {} as EngineWorld;
  const reviewer: Record<string, string> = {};
  const file = (name: string, spec: object) => {
    writeFileSync(join(world.folder, name), JSON.stringify(world.tenant(spec)));
    return name;
  };
  const preview = async (...args: string[]) => {
    const { code, stdout, stderr } = await world.hiveforge(["preview", "--json", ...args], reviewer);
    expect(stdout, stderr).toMatch(/^\[/);
    return { code, previews: JSON.parse(stdout) as FilePreview[] };
  };
  const up = async (name: string, ...flags: string[]) => {
    const { code, stdout, stderr } = await world.hiveforge(["up", name, "--json", ...flags]);
    expect(code, stdout + stderr).toBe(0);
    return JSON.parse(stdout) as { servers: { label: string; phases: { name: string; status: string }[] }[] };
  };

  beforeAll(async () => {
    Object.assign(world, await startEngineWorld());
    // Another machine, with the backend and its passphrase, and no audit log or key.
    Object.assign(reviewer, { HIVEFORGE_HOME: join(world.folder, "reviewer"), TMPDIR: join(world.folder, "tmp") });
    mkdirSync(reviewer.TMPDIR!);
  });
  afterAll(() => world.close?.());

  return { world, reviewer, file, preview, up };
}
