import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { openTenantLog } from "../../../audit/locate";
import type { AuditRecord } from "../../../audit/records";
import { type Environment, privateFolder } from "../../../core/home";
import { keyPairFromSeed } from "../../../core/key-pair";
import { start } from "../../../core/process";
import { Database } from "../../../database/database";
import { decrypt, encrypt, keyOf, newSalt } from "../../../engine/storage/cipher";
import { type BackendObjects, objectsOf, stacksFolder } from "../../../engine/storage/objects";
import { EncryptedFile, STATE } from "../../../engine/storage/reencrypt";
import { LOCKS, PROJECT, keyOfStack } from "../../../engine/storage/storage";
import type { World } from "../../campaign/worlds/world";
import { MemoryWatch } from "../speed/memory";

const COMMAND = join(__dirname, "..", "..", "..", "cli", "main.js");

export interface Cost {
  seconds: number;
  cpuSeconds: number;
  megabytes: number;
}

/** One installation, whose tenants each have one VPN server without a guest. */
export class Fleet {
  readonly env: Environment;
  size = 0;
  private readonly passphrase = randomBytes(16).toString("hex");
  private readonly baseDomain = `fleet-${randomBytes(3).toString("hex")}.test`;
  private readonly authorizedKey = keyPairFromSeed(randomBytes(32)).publicKey;

  /** @param databaseUrl Without it, the stacks are in files. */
  constructor(
    private readonly world: World,
    private readonly folder: string,
    databaseUrl: string | undefined,
    private readonly signal: AbortSignal,
  ) {
    this.env = {
      ...world.env,
      HIVEFORGE_HOME: privateFolder(folder, "home"),
      HIVEFORGE_DATABASE_URL: databaseUrl,
      HIVEFORGE_AUDIT_KEY: randomBytes(32).toString("hex"),
      PULUMI_CONFIG_PASSPHRASE: this.passphrase,
    };
  }

  /** Runs a command that must succeed. */
  async run(...args: string[]): Promise<Cost & { result: unknown }> {
    this.signal.throwIfAborted();
    const cpuFile = join(this.folder, "cpu");
    const command = ["python3", join(__dirname, "cpu.py"), cpuFile, process.execPath, COMMAND, ...args, "--json"];
    const startedAt = performance.now();
    const child = start(command, { env: this.env, cwd: this.folder });
    const memory = new MemoryWatch(Number(child.process.pid));
    const { code, stdout, stderr } = await child.output();
    const [seconds, megabytes] = [(performance.now() - startedAt) / 1000, memory.stop()];
    if (code !== 0) throw new Error(`\`${args.join(" ")}\` failed:\n${stderr}${stdout.slice(0, 2000)}`);
    return { seconds, megabytes, cpuSeconds: Number(readFileSync(cpuFile, "utf8")), result: JSON.parse(stdout) };
  }

  up(slug: string, openPorts: number[] = []): Promise<Cost> {
    const { authorizedKey, baseDomain, world } = this;
    const servers = [{ role: "vpn", openPorts }];
    const spec = { name: slug, baseDomain, authorizedKey, sshPort: world.sshPort, servers };
    const file = join(this.folder, `${slug}.json`);
    writeFileSync(file, JSON.stringify(spec));
    return this.run("up", file);
  }

  /** Makes a tenant. */
  add(slug: string): Promise<Cost> {
    this.size++;
    return this.up(slug);
  }

  /**
   * Copies a tenant, with its log and every file that the engine keeps for it, until there are `size`. The copies share
   * its server.
   * @param hasOwnSalts Gives each copy a salt of its own, as releases before 0.6.0 did.
   */
  async fill(slug: string, size: number, hasOwnSalts = false): Promise<void> {
    const database = Database.of(this.env);
    const objects = objectsOf(this.env, database) as BackendObjects;
    const keys = (await objects.keysUnder(".pulumi/")).filter((key) => key.includes(`/${slug}`));
    const stack = `${await objects.read(keyOfStack(slug))}`;
    const salt = `${new EncryptedFile(Buffer.from(stack), STATE).salt}`;
    const shared = { salt, key: (await keyOf(salt, this.passphrase)) as Buffer };
    const root = `${stacksFolder(this.env)}`;
    // Syncing each file would take most of the benchmark's time.
    const write = async (key: string, text: string): Promise<void> =>
      database ? objects.write(key, text) : writeFileSync(join(privateFolder(root, dirname(key)), basename(key)), text);
    const entries: AuditRecord[] = [];
    for await (const record of openTenantLog(slug, this.env, { database }).records()) entries.push(record);

    for (; this.size < size; this.size++) {
      this.signal.throwIfAborted();
      const copy = `copy-${this.size}`;
      const renamed = (text: string): string => text.replaceAll(slug, copy);
      const own = hasOwnSalts ? await newSalt(this.passphrase) : shared;
      const log = openTenantLog(copy, this.env, { database });
      const anchor = { keyId: log.keyId, ...(await log.append(...entries)) };
      const text = JSON.stringify(JSON.parse(renamed(stack).replace(salt, own.salt)), (name, value) => {
        if (name === "anchor") return anchor;
        return name === "ciphertext" ? encrypt(renamed(`${decrypt(value, shared.key)}`), own.key) : value;
      });
      // No command reads another tenant's history or backups, but listings pass over their names.
      for (const key of keys) await write(renamed(key), key === keyOfStack(slug) ? text : "{}");
      if (!database) privateFolder(root, LOCKS, "organization", PROJECT, copy);
    }
    await database?.query("ANALYZE");
    await database?.close();
    // A fleet that has grown by itself has its records and its indexes.
    await this.run("status");
  }
}
