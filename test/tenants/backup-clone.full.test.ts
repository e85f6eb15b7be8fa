import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import type { RestoreResult } from "../../tenants/backup/types";
import { describeLab, run } from "../support/lab";
import { HIVEFORGE, destroy, healthy, hiveforge, hiveforgeJson, onGuest, scratch } from "../support/tenants";
import { APP, pageOf } from "./backup-support";

const MEGABYTES = 600;

describeLab("a large backup, restored into another tenant", () => {
  const env = { RESTIC_REPOSITORY: join(scratch(), "repository") };
  let [original, clone] = ["", ""];
  const inApp = (address: string, script: string) => onGuest(address, `docker exec ${APP} sh -c '${script}'`);
  const contents = (address: string) => inApp(address, "echo $SERVER_SECRET; cd /var/uploads; stat -c %n:%s *");

  /** Runs the command, and answers the most megabytes that it ever held. */
  async function peakOf(...args: string[]) {
    const hook = join(scratch(), "peak.js");
    writeFileSync(hook, 'process.on("exit", () => console.error("peak", process.resourceUsage().maxRSS));');
    const { code, stderr } = await run([HIVEFORGE[0]!, "--require", hook, HIVEFORGE[1]!, ...args], { env });
    expect(code, stderr).toBe(0);
    return Number(/peak (\d+)/.exec(stderr)![1]) / 1024;
  }

  beforeAll(async () => {
    const build = async (name: string) => (await healthy({ name, servers: [{ role: "app" }] })).servers[0]!.address!;
    [original, clone] = await Promise.all([build("original"), build("clone")]);
    await inApp(original, "echo theirs >/var/uploads/theirs");
    await inApp(clone, "echo own >/var/uploads/own");
    expect((await hiveforge(["backup", "original"], { env })).code).toBe(0);
  });
  afterAll(() => Promise.all([destroy("original"), destroy("clone")]));

  it("is not taken unless it is asked for", async () => {
    const { code, stderr } = await hiveforge(["restore", "clone", "--yes"], { env });
    expect([code, stderr]).toEqual([2, expect.stringContaining("no backup of clone")]);
  });

  it("leaves the replaced data on the server, and the app running, if a phase then fails", async () => {
    await onGuest(clone, "ln -s /bin/false /usr/local/sbin/ufw");
    const args = ["restore", "clone", "--from", "original", "--yes"];
    const { code, result } = await hiveforgeJson<RestoreResult>(args, { env });
    await onGuest(clone, "rm /usr/local/sbin/ufw");
    expect([code, result.tenant.status]).toEqual([1, "FAILED"]);
    const { path } = result.oldData.find((each) => each.path.includes("forge-app_data"))!;
    expect(await onGuest(clone, `cat ${path}/own`)).toBe("own");
    expect(await pageOf("clone")).toContain("Welcome");
  });

  it("passes through in less memory than its size, and leaves the certificates alone", async () => {
    await inApp(original, `dd if=/dev/urandom of=/var/uploads/large bs=1M count=${MEGABYTES}`);
    expect(await peakOf("backup", "original")).toBeLessThan(MEGABYTES * 0.75);
    expect(await peakOf("restore", "clone", "--from", "original", "--yes")).toBeLessThan(MEGABYTES * 0.75);
    expect(await contents(clone)).toBe(await contents(original));
    expect(await onGuest(clone, "find /var/lib/caddy -name 'original.*'")).toBe("");
  });
});
