import { spawn } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { onPath } from "../../engine/install/programs";
import type { BackupResult, BackupSummary, RestoreResult } from "../../tenants/backup/types";
import type { CheckResult } from "../../tenants/check";
import type { TenantResult } from "../../tenants/types";
import { describeLab, lab, run, waitFor } from "../support/lab";
import { rclone } from "../support/s3";
import * as tenants from "../support/tenants";
import { APP, fetchBlob, filesHolding, identityOf, leftBehind } from "./backup-support";
import { pageOf, pushBlob, servedCertificate } from "./backup-support";

const { BASE, HIVEFORGE, destroy, healthy, hiveforge, hiveforgeJson, newKey, onGuest, scratch } = tenants;
const addressOf = ({ servers }: TenantResult, role: string) => servers.find((each) => each.role === role)!.address!;
const KEYS = { AWS_ACCESS_KEY_ID: "operator", AWS_SECRET_ACCESS_KEY: "s3-secret-3f9a1c7e5b2d" };

/** On a machine of its own. */
async function startS3() {
  const key = newKey();
  const { ipv4 } = await lab().createMachine({ hostname: "bucket", rootKeys: [key.publicKey] });
  const trust = ["-F", "none", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "-i", key.path];
  const copied = await run(["scp", ...trust, await rclone(), `root@${ipv4}:/usr/local/bin/`]);
  expect(copied.code, copied.stderr).toBe(0);
  await onGuest(
    ipv4,
    `mkdir /srv/s3; systemd-run -u s3 rclone serve s3 --addr :9000 --auth-key ${Object.values(KEYS)} /srv/s3
    timeout 30 bash -c 'until : </dev/tcp/127.0.0.1/9000; do sleep 0.2; done' 2>/dev/null`,
  );
  return ipv4;
}

describeLab("a tenant of two servers, with its own app and a wildcard, backed up to an S3 bucket", () => {
  const volumes = ["named:/var/uploads", "/scratch", "./conf:/conf", "./conf/sub:/sub", "/srv/shared:/shared"];
  const compose = {
    services: { app: { image: "ctfd/ctfd:3.8.1", ports: ["8000:8000"], volumes } },
    volumes: { named: {} },
  };
  const spec = (labels: string[], more = {}) => ({
    name: "pair",
    servers: ["edge", "app"].map((role, index) => ({ role, label: labels[index] })),
    app: { compose },
    tls: { cloudflareToken: lab().env.HIVEFORGE_LAB_WILDCARD_TOKEN },
    ...more,
  });
  const marks = "/var/uploads/mark /scratch/mark /conf/mark /sub/mark";
  const readMarks = () => onGuest(app, `docker exec ${APP} cat ${marks}`);
  const mark = (text: string) => onGuest(app, `echo ${text} | docker exec -iu 0 ${APP} tee ${marks}`);
  const identity = async () => ({
    ...(await identityOf("pair", app, edge)),
    wildcard: await servedCertificate(`team.pair.${BASE}`, app),
  });
  let [bucket, app, edge] = ["", "", ""];
  const env = (more = {}) => ({ env: { ...KEYS, RESTIC_REPOSITORY: `s3:http://${bucket}:9000/backups/all`, ...more } });
  let before: Awaited<ReturnType<typeof identity>>;
  let blob: Awaited<ReturnType<typeof pushBlob>>;

  async function build(wanted: object) {
    await lab().flushResolver();
    const result = await healthy(wanted);
    [app, edge] = [addressOf(result, "app"), addressOf(result, "edge")];
  }

  beforeAll(async () => {
    if (!onPath("micromamba", process.env)) throw new Error("This test installs its S3 server with micromamba.");
    [bucket] = await Promise.all([startS3(), build(spec(["edge", "web"]))]);
    await mark("old");
    [blob, before] = [await pushBlob("pair"), await identity()];
  });
  afterAll(() => Promise.all([destroy("pair"), lab().removeMachine(bucket)]));

  it("does not take a bucket that refuses its keys for a new one", async () => {
    const { code, stderr } = await hiveforge(["backup", "pair"], env({ AWS_SECRET_ACCESS_KEY: "not the key" }));
    expect([code, stderr]).toEqual([1, expect.stringContaining("Cannot open the repository")]);
    expect(await onGuest(bucket, "ls /srv/s3")).toBe("");
  });

  it("is backed up, is told what is left out, and keeps the bucket's keys off its servers", async () => {
    const { code, result, stderr } = await hiveforgeJson<BackupResult>(["backup", "pair"], env());
    expect(code, stderr).toBe(0);
    expect(result.warnings.join()).toContain("Keep a copy of its password");
    expect(result.leftOut).toMatchObject([{ server: "web", name: "bind mount /srv/shared" }]);
    for (const server of [app, edge]) expect(await filesHolding(server, KEYS.AWS_SECRET_ACCESS_KEY)).toBe("");
    expect(await onGuest(bucket, "ls /srv/s3/backups/all")).toContain("snapshots");
  });

  it("refuses a wrong password", async () => {
    for (const command of [["backup"], ["restore", "--yes"]]) {
      const { code, stderr } = await hiveforge([...command, "pair"], env({ RESTIC_PASSWORD: "not the password" }));
      expect([code, stderr]).toEqual([2, expect.stringContaining("does not open")]);
    }
  });

  it("keeps the data of both servers when the swap fails on the second", async () => {
    await destroy("pair");
    await build(spec(["edge", "site"], { serverSecret: "a-secret-of-the-spec" }));
    await mark("new");
    const fresh = await identity();
    const mv = '#!/bin/sh\ncase "$2" in */.conf.forge-new-*) echo "I/O error"; exit 1; esac\nexec /usr/bin/mv "$@"';
    await onGuest(app, `echo '${mv}' >/usr/local/bin/mv; chmod +x /usr/local/bin/mv`);
    const { code, stderr } = await hiveforge(["restore", "pair", "--yes"], env());
    await onGuest(app, "rm /usr/local/bin/mv");
    expect([code, stderr]).toEqual([1, expect.stringMatching(/Nothing was restored[^]*I\/O error/)]);
    expect(await readMarks()).toBe("new\nnew\nnew\nnew");
    expect(await identity()).toEqual(fresh);
    expect(await onGuest(edge, "wg pubkey </etc/wireguard/wg0.key")).toBe(fresh.vpnKey);
    expect([await leftBehind(app), await leftBehind(edge)]).toEqual(["", ""]);
  });

  it("is restored by label and by service, and says that the spec's secret wins", async () => {
    const { code, result, stderr } = await hiveforgeJson<RestoreResult>(["restore", "pair", "--yes"], env());
    expect(code, stderr).toBe(0);
    expect(new Set(result.parts.map(({ from, server }) => `${from}>${server}`))).toEqual(
      new Set(["edge>edge", "web>site"]),
    );
    expect(stderr).toContain("own serverSecret overrides");
    expect(result.leftOut).toMatchObject([{ server: "web", name: "bind mount /srv/shared" }]);
    expect(await readMarks()).toBe("old\nold\nold\nold");
    expect(await identity()).toEqual({ ...before, secrets: ["a-secret-of-the-spec", ...before.secrets.slice(1)] });
    expect(await fetchBlob("pair", blob.digest)).toBe(blob.content);
  });
});

describeLab("a backup that is cut short", () => {
  let address: string;
  let sshPort: number;
  const env = { RESTIC_REPOSITORY: join(scratch(), "repository"), RESTIC_PASSWORD: "the password" };
  const isRunning = async () => (await lab().guestExec(address, ["docker", "ps", "-q"])).stdout.trim() !== "";
  const listed = async () => (await hiveforgeJson<BackupSummary[]>(["backup", "cut", "--list"], { env })).result;

  /** Starts a backup whose stream stalls, since restic is kept waiting for its password until `release`. */
  async function stalledBackup() {
    const folder = scratch();
    const script = `cd ${folder}; mkdir asked 2>/dev/null || { touch stalled; until [ -e go ]; do sleep 0.1; done; }`;
    writeFileSync(join(folder, "password"), `${script}; echo ${env.RESTIC_PASSWORD}\n`);
    const [file = "", ...args] = lab().command([...HIVEFORGE, "backup", "cut"]);
    const child = spawn(file, args, {
      env: { ...lab().env, ...env, RESTIC_PASSWORD_COMMAND: `sh ${folder}/password` },
    });
    let stderr = "";
    child.stderr.on("data", (text) => (stderr += text));
    const ended = new Promise((resolve) => child.on("close", (code) => resolve({ code, stderr })));
    await waitFor("restic to start", 60, () => existsSync(join(folder, "stalled")));
    expect(await leftBehind(address)).toContain("backup-program");
    expect(await pageOf("cut")).toContain("Welcome");
    return { child, ended, release: () => writeFileSync(join(folder, "go"), "") };
  }

  async function expectNoHarm() {
    await waitFor("the copy to be deleted", 90, async () => (await leftBehind(address)) === "");
    expect(await pageOf("cut")).toContain("Welcome");
    expect(await listed()).toHaveLength(1);
  }

  beforeAll(async () => {
    const [server] = (await healthy({ name: "cut", servers: [{ role: "app" }] })).servers;
    [address, sshPort] = [server!.address!, server!.sshPort];
    await onGuest(address, `docker exec ${APP} dd if=/dev/urandom of=/var/uploads/large bs=1M count=40`);
    const { code, stderr } = await hiveforge(["backup", "cut"], { env });
    expect(code, stderr).toBe(0);
  });
  afterAll(() => destroy("cut"));

  it("by a connection that goes silent does not count, and the server clears up by itself", async () => {
    const { ended, release } = await stalledBackup();
    await lab().blockPort(address, sshPort, true);
    release();
    expect(await ended).toEqual({ code: 1, stderr: expect.stringContaining("No backup was made") });
    await expectNoHarm();
    await lab().blockPort(address, sshPort, false);
    const records = tenants.auditRecords("cut");
    expect(records.findLast(({ step }) => `${step}`.startsWith("pack volume forge-app_data"))).toMatchObject({
      exit_code: 255,
    });
    expect(records.at(-1)).toMatchObject({ operation: "backup", status: "failed" });
  });

  it.each(["SIGKILL", "SIGINT"] as const)("by %s does not count either", async (signal) => {
    const { child, ended, release } = await stalledBackup();
    const { findings } = (await hiveforgeJson<CheckResult>(["check", "cut"])).result;
    expect(findings).toMatchObject([{ kind: "unfinished", detail: expect.stringContaining("backup") }]);
    child.kill(signal);
    await ended;
    release();
    await expectNoHarm();
  });

  it("by a reboot leaves the app running, and no copy", async () => {
    const { ended, release } = await stalledBackup();
    await onGuest(
      address,
      "systemctl stop forge-resume; touch /run/old-boot; systemd-run --on-active=1 systemctl reboot",
    );
    await waitFor("the next boot", 90, () => onGuest(address, "test ! -e /run/old-boot").then(isRunning, () => false));
    release();
    expect(await ended).toMatchObject({ code: 1 });
    await expectNoHarm();
  });

  it("does not stand in the way of the next", async () => {
    expect((await hiveforge(["backup", "cut"], { env })).code).toBe(0);
    expect(await listed()).toHaveLength(2);
    expect(await leftBehind(address)).toBe("");
  });

  it("by an app without containers does not count", async () => {
    await onGuest(address, `docker rm -f ${APP}`);
    const { code, stderr } = await hiveforge(["backup", "cut"], { env });
    expect([code, stderr]).toEqual([1, expect.stringContaining("--partial")]);
    expect(await listed()).toHaveLength(2);
  });
});
