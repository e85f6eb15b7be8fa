import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { capture } from "../../core/process";
import { installPulumi } from "../../lab/plugins/install";
import { parseSpec } from "../../spec/parse";
import type { CloudName } from "../../spec/types";
import { withScopes } from "../support/console";
import { startMemoryClouds } from "../support/memory-world";

/** What the manual asks of a Linode token for a tenant. */
export const TENANT_SCOPES = ["linodes:read_write", "firewall:read_write", "events:read_only"];

export function specOn(cloud: CloudName, server: object = {}, tenant: object = {}) {
  const name = "A name so long that no cloud's label could ever hold all of it";
  return parseSpec(
    { name, baseDomain: "x.test", servers: [{ cloud, ...server }], ...tenant },
    { keyOptional: true, env: {} },
  );
}

/** Plain Pulumi on one-server.js, against clouds in memory, with a Linode token of a tenant's scopes alone. */
export async function startOneServer(cloud: CloudName) {
  const folder = mkdtempSync(join(tmpdir(), "hf-contract-"));
  const world = await startMemoryClouds();
  const env = {
    ...process.env,
    ...(await installPulumi(folder, process.env, console.log)).env,
    ...world.env,
    LINODE_TOKEN: withScopes(world.env.LINODE_TOKEN, TENANT_SCOPES),
    PULUMI_BACKEND_URL: `file://${folder}`,
    PULUMI_CONFIG_PASSPHRASE: "test",
  };
  /** @param request What one-server.js takes, with the keys of the spec's `server` and `tenant` in the place of a spec. */
  const attempt = async (args: string[], { server = {}, tenant = {}, ...request }: Record<string, unknown> = {}) => {
    const spec = specOn(cloud, server as object, tenant as object);
    const REQUEST = JSON.stringify({ spec, sshPorts: [22], userData: "#cloud-config\n", ...request });
    const command = ["pulumi", ...args, "--non-interactive"];
    return capture(command, { cwd: folder, env: { ...env, REQUEST } });
  };
  const pulumi = async (...call: Parameters<typeof attempt>) => {
    const { code, stdout, stderr } = await attempt(...call);
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  };
  const runtime = { name: "nodejs", options: { typescript: false } };
  const project = { name: "contract", runtime, main: join(__dirname, "one-server.js") };
  writeFileSync(join(folder, "Pulumi.yaml"), JSON.stringify(project));
  await pulumi(["stack", "init", "test"]);
  return {
    folder,
    world,
    env,
    attempt,
    pulumi,
    machine() {
      expect(world.machines.all.size).toBe(1);
      return [...world.machines.all.values()][0]!;
    },
    async close() {
      await world.close();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

export type OneServer = Awaited<ReturnType<typeof startOneServer>>;

export const UP = ["up", "--yes", "--skip-preview"];
