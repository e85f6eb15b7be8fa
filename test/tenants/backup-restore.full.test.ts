import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import type { BackupResult, BackupSummary, RestoreResult } from "../../tenants/backup/types";
import { describeLab, lab } from "../support/lab";
import { auditRecords, destroy, healthy, hiveforgeJson, onGuest, phasesRun, scratch } from "../support/tenants";
import { APP, fetchBlob, filesHolding, identityOf, leftBehind, pageOf, pushBlob } from "./backup-support";

const spec = { name: "kept" };

describeLab("a tenant that is backed up, destroyed, made anew and restored", () => {
  const repository = join(scratch(), "repository");
  const env = { RESTIC_PASSWORD: randomBytes(16).toString("hex") };
  const outputs: string[] = [];
  let address: string;
  let before: Awaited<ReturnType<typeof identityOf>>;
  let blob: Awaited<ReturnType<typeof pushBlob>>;
  let backup: BackupResult;

  async function succeed<Result>(...args: string[]) {
    const { code, result, stdout, stderr } = await hiveforgeJson<Result>([...args, "--repo", repository], { env });
    outputs.push(stdout, stderr);
    expect(code, stderr).toBe(0);
    return result;
  }

  beforeAll(async () => {
    address = (await healthy(spec)).servers[0]!.address!;
    await onGuest(address, `docker exec ${APP} sh -c 'umask 077; echo first blood >/var/uploads/score'`);
    blob = await pushBlob("kept");
    before = await identityOf("kept", address);
  });
  afterAll(() => destroy("kept"));

  it("is backed up, and serves again afterwards", async () => {
    backup = await succeed<BackupResult>("backup", "kept");
    expect(backup.parts.map(({ name }) => name)).toEqual(
      expect.arrayContaining(["volume forge-app_data", "registry data", "VPN key", "certificates"]),
    );
    expect(backup.leftOut).toEqual([]);
    expect(await pageOf("kept")).toContain("Welcome");
    expect(await fetchBlob("kept", blob.digest)).toBe(blob.content);
  });

  it("leaves no password on the server, and nothing in the clear in the repository", async () => {
    expect(await filesHolding(address, before.secrets[0]!)).toContain("/opt/forge/app/.env");
    expect(await filesHolding(address, env.RESTIC_PASSWORD)).toBe("");
    const stored = execFileSync("tar", ["-cf", "-", "-C", repository, "."], { maxBuffer: 1 << 28 });
    for (const text of [...before.secrets, "first blood", blob.content]) expect(stored.includes(text)).toBe(false);
  });

  it("has its data, secrets, VPN key and certificates back", async () => {
    expect((await destroy("kept")).code).toBe(0);
    const listed = await succeed<BackupSummary[]>("backup", "kept", "--list");
    expect(listed.map(({ id }) => id)).toEqual([backup.id]);
    await lab().flushResolver();
    address = (await healthy(spec)).servers[0]!.address!;
    const fresh = await identityOf("kept", address);
    for (const [key, value] of Object.entries(fresh)) expect(value, key).not.toEqual(before[key as "secrets"]);
    await onGuest(address, `docker exec ${APP} touch /var/uploads/later`);

    const { tenant, oldData } = await succeed<RestoreResult>("restore", "kept", "--yes");
    expect(tenant.servers[0]!.probes.map(({ ok }) => ok)).toEqual([true, true, true, true, true]);
    const files = "cd /var/uploads; test ! -e later && cat score && stat -c %u:%a score && stat -c %u .";
    expect(await onGuest(address, `docker exec ${APP} sh -c '${files}'`)).toBe("first blood\n1001:600\n1001");
    expect(await identityOf("kept", address)).toEqual(before);
    expect(await fetchBlob("kept", blob.digest)).toBe(blob.content);
    expect([oldData, await leftBehind(address)]).toEqual([[], ""]);
  });

  it("keeps them through an up, which changes nothing", async () => {
    expect(phasesRun(await healthy(spec))).toEqual([]);
    expect(await identityOf("kept", address)).toEqual(before);
  });

  it("has both in its audit log, and no secret there or in the output", () => {
    const records = auditRecords("kept");
    expect(records.filter(({ kind, event }) => kind === "operation" && event === "finished")).toMatchObject([
      { operation: "backup", status: "ok", snapshot: backup.id },
      { operation: "restore", status: "ok", snapshot: backup.id },
    ]);
    expect(records.map(({ step }) => step)).toEqual(expect.arrayContaining(["stop forge-app", "swap VPN key"]));
    const seen = JSON.stringify(records) + outputs.join("");
    for (const secret of [...before.secrets, env.RESTIC_PASSWORD]) expect(seen).not.toContain(secret);
  });
});
