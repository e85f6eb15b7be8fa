import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { dynamicType } from "../../components/resource-names";
import { JobProcess } from "../../control-plane/jobs/process";
import { checkRepository } from "../../control-plane/jobs/repository";
import type { Task } from "../../control-plane/jobs/tasks";
import { run } from "../../core/process";
import { installPackages } from "../../lab/system/packages";
import type { Progress } from "../../tenants/types";
import { describePostgres } from "../support/postgres";
import { scratch } from "../support/tenants";
import { storedTenant, writeStack } from "../tenants/operation-support";
import { SHARED_KEYS, launch } from "./support";

type Stored = ReturnType<typeof storedTenant>;

/** What a job's process says of a task. There is no restic on its PATH, so a backup that is tried names that. */
async function outcomeOf({ spec, env }: Stored, task: Partial<Task> = {}) {
  const runner = new JobProcess({ env, target: { mode: "live" } });
  const events: Progress[] = [];
  const { thrown } = await runner
    .run({ kind: "backup", spec, options: {}, ...task }, (event) => events.push(event))
    .finally(() => runner.kill());
  return thrown?.message ?? JSON.stringify(events);
}

function neverHealthy(...phases: string[]) {
  const tenant = storedTenant({}, { healthy: null });
  const type = dynamicType("AuditEntry");
  const entries = phases.map((phase, seq) => ({
    ...{ type, urn: `urn:pulumi:acme::hiveforge::${type}::tenant-all-in-one-${phase}` },
    outputs: { anchor: { seq } },
  }));
  writeStack(tenant.home, "acme.json", { resources: [...tenant.state.resources, ...entries] });
  return { ...tenant, env: { ...tenant.env, ...SHARED_KEYS } };
}

describe("a job's process", () => {
  it("backs up whatever may hold data", async () => {
    expect(await outcomeOf(storedTenant())).toMatch(/^restic/);
    expect(await outcomeOf(storedTenant(), { isResumed: true })).toMatch(/^restic/);
    expect(await outcomeOf(neverHealthy("ready", "hardening", "services"))).toMatch(/^restic/);
  });

  it("skips the backup where there is nothing, or no longer anything, to copy", async () => {
    expect(await outcomeOf(neverHealthy("ready"))).toMatch(/No service was ever started/);
    const served = neverHealthy("ready", "hardening", "services");
    expect(await outcomeOf(served, { isResumed: true })).toMatch(/Its teardown has begun/);
  });

  it("does not finish the rollback of a tenant that has become healthy since", async () => {
    expect(await outcomeOf(storedTenant(), { kind: "destroy", isRollback: true })).toMatch(/nothing was deleted/);
  });
});

describe("the check of the backup repository", () => {
  beforeAll(() => installPackages(["restic"], process.env, console.log));
  const machine = () => ({ PATH: process.env.PATH, HIVEFORGE_HOME: scratch(), XDG_CACHE_HOME: scratch() });
  const check = (env: object) => checkRepository({ ...machine(), ...env }, { mode: "live" });

  it("passes for the default one, and makes none", async () => {
    const env = machine();
    expect(await check(env)).toContain(join(env.HIVEFORGE_HOME, "backups"));
    expect(existsSync(join(env.HIVEFORGE_HOME, "backups"))).toBe(false);
  });

  it("passes for one that its password opens, and for no other", async () => {
    const env = { RESTIC_REPOSITORY: join(scratch(), "repository"), RESTIC_PASSWORD: "right" };
    await run(["restic", "init"], { env: { ...machine(), ...env } });
    expect(await check(env)).toContain(env.RESTIC_REPOSITORY);
    await expect(check({ ...env, RESTIC_PASSWORD: "mistyped" })).rejects.toThrow(/^RESTIC_PASSWORD: .* does not open/);
  });

  it("fails for a disk that is not mounted, a folder in other use, or a password that cannot be read", async () => {
    const folder = scratch();
    mkdirSync(join(folder, "photos"));
    const at = (HIVEFORGE_BACKUP_REPOSITORY: string) => check({ HIVEFORGE_BACKUP_REPOSITORY });
    await expect(at(join(folder, "disk", "repository"))).rejects.toThrow(/Mount its disk/);
    await expect(at(folder)).rejects.toThrow(/neither a restic repository nor an empty folder/);
    await expect(check({ RESTIC_PASSWORD_FILE: join(folder, "none") })).rejects.toThrow(/none does not exist/);
  });

  it("keeps serve from starting without restic", async () => {
    const { ended, output } = await launch(["serve", "--port", "0"], { HIVEFORGE_HOME: scratch(), PATH: "" });
    expect([await ended, output()]).toEqual([2, expect.stringMatching(/restic: is not on the path/)]);
  });

  describePostgres("in a fleet that has a repository", (newDatabase) => {
    it("keeps a worker from starting without it", async () => {
      const fleet = { DATABASE_URL: (await newDatabase()).url, ...SHARED_KEYS };
      const first = await launch(["worker"], { ...machine(), ...fleet, RESTIC_REPOSITORY: scratch() });
      expect(await first.signal("SIGTERM")).toBe(0);
      const { ended, output } = await launch(["worker"], { ...machine(), ...fleet });
      expect([await ended, output()]).toEqual([2, expect.stringMatching(/this worker has none/)]);
    });
  });
});
