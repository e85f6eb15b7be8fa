import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { keyPairFromSeed } from "../../core/key-pair";
import { capture } from "../../core/process";
import { installPulumi } from "../../lab/plugins/install";
import { startAgreeableServer } from "./agreeable-server";
import { startMemoryClouds } from "./memory-world";

const DIST = resolve(__dirname, "..", "..", "dist");

/**
 * The real engine and the cloud stand-ins, with no guests: every server is the agreeable one on loopback. Only the role `vpn`
 * can be brought up, since the others wait for DNS.
 */
export async function startEngineWorld() {
  const folder = mkdtempSync(join(tmpdir(), "hf-engine-"));
  const clouds = await startMemoryClouds();
  const create = clouds.machines.create.bind(clouds.machines);
  clouds.machines.create = async (request) => ({ ...(await create(request)), ipv4: "127.0.0.1" });
  const ssh = await startAgreeableServer();

  const backend = join(folder, "backend");
  mkdirSync(backend);
  const env = {
    HOME: process.env.HOME,
    XDG_CACHE_HOME: process.env.XDG_CACHE_HOME,
    ...(await installPulumi(folder, process.env, console.log)).env,
    ...clouds.env,
    HIVEFORGE_NO_DOWNLOADS: "1",
    HIVEFORGE_HOME: join(folder, "home"),
    PULUMI_BACKEND_URL: `file://${backend}`,
    PULUMI_CONFIG_PASSPHRASE: "the-passphrase-of-the-stacks",
  };
  const project = {
    name: "hiveforge",
    runtime: { name: "nodejs", options: { typescript: false } },
    main: join(DIST, "index.js"),
  };
  writeFileSync(join(folder, "Pulumi.yaml"), JSON.stringify(project));
  const pulumi = (args: string[]) =>
    promisify(execFile)("pulumi", [...args, "--non-interactive"], { cwd: folder, env, maxBuffer: Infinity });
  const authorizedKey = keyPairFromSeed(Buffer.alloc(32, 7)).publicKey;
  const tenant = (spec: object) => ({ baseDomain: "ctfhive.test", sshPort: ssh.port, authorizedKey, ...spec });

  return {
    ...clouds,
    folder,
    backend,
    env,
    ssh,
    pulumi,
    tenant,
    hiveforge: (args: string[], changes = {}, cwd = folder) =>
      capture([process.execPath, join(DIST, "cli", "main.js"), ...args], { env: { ...env, ...changes }, cwd }),
    /** Makes a stack for a tenant and brings it up, with plain Pulumi. */
    async plainUp(name: string, spec: object) {
      writeFileSync(
        join(folder, `Pulumi.${name}.yaml`),
        JSON.stringify({ config: { "hiveforge:tenant": tenant(spec) } }),
      );
      await pulumi(["stack", "init", name]);
      await pulumi(["up", "--stack", name, "--yes", "--skip-preview"]);
    },
    async close() {
      ssh.close();
      await clouds.close();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

export type EngineWorld = Awaited<ReturnType<typeof startEngineWorld>>;
