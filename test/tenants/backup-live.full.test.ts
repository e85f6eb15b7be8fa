// Backups of an app that is in use: MariaDB, SQLite and Redis under load, and what may go wrong while it is frozen.
import { mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { start } from "../../core/process";
import type { BackupResult } from "../../tenants/backup/types";
import { describeLab, lab, waitFor } from "../support/lab";
import { BASE, HIVEFORGE, destroy, healthy, hiveforge, hiveforgeJson, onGuest, scratch } from "../support/tenants";
import { FLAWLESS, startTraffic, trafficApp } from "../support/traffic";
import { leftBehind, pageOf } from "./backup-support";

const SLUG = "busy";
const support = (name: string) => readFileSync(join(__dirname, "../support", name), "utf8");
const LEDGER = ["python3", "-c", support("ledger.py")];
const services = {
  web: { ...trafficApp({ APP_DATA: "/var/uploads" }), volumes: ["web:/var/uploads"] },
  sqlite: { image: "ctfd/ctfd:3.8.7", entrypoint: LEDGER, volumes: ["sqlite:/var/uploads"] },
  db: {
    image: "mariadb:10.11",
    // So small a cache that the data files are written all the time, and not only the redo log.
    command: ["--innodb-buffer-pool-size=8M", "--innodb-log-file-size=8M"],
    environment: { MYSQL_ROOT_PASSWORD: "it's root", MARIADB_DATABASE: "bank" },
    volumes: ["db:/var/lib/mysql"],
    // After a `docker pause` it would count as unhealthy until the next of these.
    healthcheck: { test: ["CMD", "healthcheck.sh", "--connect"], interval: "20s" },
  },
  cache: {
    image: "redis:7",
    command: ["redis-server", "--requirepass", "open sesame"],
    volumes: ["cache:/data"],
    healthcheck: { test: ["CMD", "true"], interval: "1s", retries: 1 },
  },
};
const app = { compose: { services, volumes: { web: {}, sqlite: {}, db: {}, cache: {} } } };

describeLab("an app that is in use", () => {
  let address: string;
  let sshPort: number;
  const env = { RESTIC_REPOSITORY: join(scratch(), "repository"), RESTIC_PASSWORD: "the password" };
  const container = (service: string) => `"$(docker ps -q --filter label=com.docker.compose.service=${service})"`;
  const frozen = () => onGuest(address, "grep -lx 1 /sys/fs/cgroup/system.slice/docker-*/cgroup.freeze | wc -l || :");
  const MARIADB = ["mariadb", "-N", "-pit's root", "bank"];

  async function exec(service: string, words: string[], input?: string) {
    const { code, stdout, stderr } = await hiveforge(["exec", SLUG, service, "--", ...words], { input });
    expect(code, stderr).toBe(0);
    return stdout.trim();
  }
  const redis = (...words: string[]) => exec("cache", ["redis-cli", "-a", "open sesame", ...words]);

  /** Answers how many transfers each database has. */
  async function expectWhole() {
    const sums = "SELECT SUM(balance) FROM accounts; SELECT MAX(id) - COUNT(*), COUNT(*) FROM transfers";
    const maria = await exec("db", MARIADB, `CHECK TABLE accounts, transfers EXTENDED; ${sums}`);
    expect(maria).toMatch(/^(\S+\tcheck\tstatus\tOK\n){2}0\n0\t\d+$/);
    const sqlite = await exec("sqlite", [...LEDGER, "check"]);
    expect(sqlite).toMatch(/^ok 0 0 \d+$/);
    return [maria, sqlite].map((text) => Number(/\d+$/.exec(text)));
  }

  async function backUp() {
    const { code, result, stderr } = await hiveforgeJson<BackupResult>(["backup", SLUG], { env });
    expect(code, stderr).toBe(0);
    return result;
  }

  const awaitMariadb = () =>
    waitFor("MariaDB", 120, async () => (await hiveforge(["exec", SLUG, "db", "--", "healthcheck.sh"])).code === 0);

  /** Moves the volumes to a disk with 100 MiB free, which is enough for the app but less than a copy leaves it. */
  async function crowdDisk() {
    const script = `mkdir -p /mnt/small; mount -t tmpfs -o size=2g none /mnt/small; cd /var/lib/docker/volumes
      ids=$(docker ps -q); docker kill $ids
      for volume in forge-app_*; do cp -a $volume /mnt/small; mount --bind /mnt/small/$volume $volume; done
      head -c 100M /dev/urandom >forge-app_web/_data/large
      mount -o remount,size=$(($(du -sm /mnt/small | cut -f 1) + 100))m /mnt/small; docker start $ids`;
    await onGuest(address, script);
    await awaitMariadb();
    await waitFor("the health checks", 120, async () => !(await onGuest(address, "docker ps -qf health=starting")));
    await pageOf(SLUG);
  }

  /** Makes the next freeze last, as on a disk that hangs. /run/stalled then has the id of the server's program. */
  async function stallFreeze() {
    await onGuest(
      address,
      `rm -f /run/stalled; cat >/usr/local/bin/python3 <<'END'
#!/bin/sh
[ "$2" != /run/forge/backup-program ] || echo 'def freeze(writers, real=freeze):
    real(writers); Path("/run/stalled").write_text(str(os.getpid())); time.sleep(600)' >>"$2/writers.py"
exec /usr/bin/python3 "$@"
END
      chmod +x /usr/local/bin/python3`,
    );
    onTestFinished(async () => void (await onGuest(address, "rm /usr/local/bin/python3")));
  }

  async function backupInFreeze() {
    await stallFreeze();
    const backup = start(lab().command([...HIVEFORGE, "backup", SLUG]), { env: { ...lab().env, ...env } });
    onTestFinished(() => backup.stop("SIGKILL"));
    await waitFor("the freeze", 120, async () => (await onGuest(address, "cat /run/stalled || :")) !== "");
    expect(await frozen()).toBe("4");
    return backup;
  }

  async function expectClearedUp() {
    await waitFor("the server to clear up", 120, async () => (await leftBehind(address).catch(() => "down")) === "");
    expect(await frozen()).toBe("0");
    await pageOf(SLUG);
  }

  beforeAll(async () => {
    const [server] = (await healthy({ name: SLUG, servers: [{ role: "app" }], app })).servers;
    [address, sshPort] = [server!.address!, server!.sshPort];
    await awaitMariadb();
    await exec("db", MARIADB, `DROP DATABASE bank; CREATE DATABASE bank; USE bank;\n${support("ledger.sql")}`);
  });
  afterAll(() => destroy(SLUG));

  /** Backs it up under load, and restores it. */
  async function expectFlawless() {
    await onGuest(address, `docker exec -d ${container("db")} mariadb "-pit's root" bank -e 'CALL transfer()'`);
    await redis("SET", "session", "only in memory");
    const before = await expectWhole();
    const traffic = await startTraffic(`${SLUG}.${BASE}`);
    const { warnings, holds } = await backUp();
    const { posted, ...report } = await traffic.stop();
    expect(report).toMatchObject(FLAWLESS);
    expect([warnings.filter((each) => !each.includes("new repository")), holds.length]).toEqual([[], 1]);
    expect(await onGuest(address, "docker ps -q --filter health=unhealthy")).toBe("");
    expect(await leftBehind(address)).toBe("");
    const after = await expectWhole();
    // A restore needs room on the server.
    await onGuest(address, "! mountpoint -q /mnt/small || mount -o remount,size=2g /mnt/small");

    await redis("SET", "session", "changed since");
    expect((await hiveforge(["restore", SLUG, "--yes"], { env })).code).toBe(0);
    await awaitMariadb();
    const [maria, sqlite] = await expectWhole();
    expect([maria! > before[0]!, maria! < after[0]!, sqlite! > before[1]!]).toEqual([true, true, true]);
    expect(await redis("GET", "session")).toBe("only in memory");
    expect(await exec("web", ["cat", "/var/uploads/posts"])).toContain(posted[0]);
  }

  it("fails no request, stays healthy, and comes back whole with all that was written before", expectFlawless);

  it("is thawed, and the copy deleted, if the server's program is killed in the freeze", async () => {
    const backup = await backupInFreeze();
    await onGuest(address, "kill -KILL $(cat /run/stalled)");
    expect(await backup.output()).toMatchObject({ code: 1, stderr: expect.stringContaining("No backup was made") });
    await expectClearedUp();
  });

  it("is thawed if the command is killed then", async () => {
    (await backupInFreeze()).kill();
    await expectClearedUp();
  });

  it("is thawed if the connection goes silent then", async () => {
    const backup = await backupInFreeze();
    await lab().blockPort(address, sshPort, true);
    await expectClearedUp();
    await lab().blockPort(address, sshPort, false);
    expect((await backup.ended).code).toBe(1);
  });

  it("serves again if the server reboots then", async () => {
    const backup = await backupInFreeze();
    await onGuest(address, "systemd-run --no-block systemctl reboot");
    expect((await backup.ended).code).toBe(1);
    await waitFor("the app", 180, () => pageOf(SLUG).catch(() => false));
    await expectClearedUp();
  });

  it("is not frozen at all if neither side has room for a copy", async () => {
    await crowdDisk();
    await stallFreeze();
    const [spool, inMemory] = [join(lab().env.HIVEFORGE_HOME!, "spool"), mkdtempSync("/dev/shm/hf-spool-")];
    rmSync(spool, { recursive: true, force: true });
    symlinkSync(inMemory, spool);
    onTestFinished(() => [spool, inMemory].forEach((path) => rmSync(path, { recursive: true })));
    const { code, stderr } = await hiveforge(["backup", SLUG], { env });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/no room.*neither has this machine.*Free some space/)]);
    await onGuest(address, "test ! -e /run/stalled");
    await expectClearedUp();
  });

  it("fails no request and comes back whole if only the operator has room", expectFlawless);
});
