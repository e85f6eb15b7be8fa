import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { ensureRepository } from "../../../tenants/backup/repository";
import { locateRepository } from "../../../tenants/backup/repository-settings";
import { chooseBackup, listBackups, resticFor } from "../../../tenants/backup/snapshots";
import { workspace } from "../../cli/support";

/** A workspace whose restic is a script with these `case` branches. The lab's tests run the real one. */
function withRestic(branches: string, settings: Record<string, string> = {}) {
  const space = workspace(settings);
  const script = `#!/bin/sh\ncd ${space.folder}; touch "ran-$1"\ncase $1 in\n${branches}\nesac\n`;
  writeFileSync(join(space.folder, "restic"), script, { mode: 0o755 });
  space.env.PATH = `${space.folder}:${space.env.PATH}`;
  const warnings: string[] = [];
  const ensure = (repository?: string, wasUsed = false) =>
    ensureRepository(
      resticFor({ env: space.env, repository }),
      async () => wasUsed,
      (text) => warnings.push(text),
    );
  return { ...space, ensure, warnings, ran: (verb: string) => existsSync(join(space.folder, `ran-${verb}`)) };
}

const refusing = (complaint: string) => `cat) echo "Fatal: ${complaint}" >&2; exit 1;;`;
const BUCKET = "s3:https://s3.example.test/bucket";

describe("the repository's address", () => {
  it("comes from the flag, our variable, restic's, or the home", () => {
    const env = { HIVEFORGE_HOME: "/h", RESTIC_REPOSITORY: `${BUCKET}/`, HIVEFORGE_BACKUP_REPOSITORY: "/ours" };
    expect(locateRepository("here", env).address).toBe(resolve("here"));
    expect(locateRepository(undefined, env).address).toBe(resolve("/ours"));
    expect(locateRepository(undefined, { ...env, HIVEFORGE_BACKUP_REPOSITORY: "" }).address).toBe(BUCKET);
    expect(locateRepository(undefined, { HIVEFORGE_HOME: "/h" }).address).toBe(resolve("/h/backups"));
  });

  it.each([" ", "rest:https://me:hunter2@example.test", "s3:https://me:hunter2@example.test/b"])(
    "may not be %j",
    (text) => {
      expect(() => locateRepository(text, {})).toThrow(/^--repo: (?!.*hunter2)/);
    },
  );
});

describe.skipIf(process.platform === "win32")("a repository", () => {
  it.each([undefined, BUCKET])("that is new (%s) is made, with a private password to keep", async (repository) => {
    const { ensure, ran, home, warnings } = withRestic(refusing("Stat: The specified key does not exist."));
    await ensure(repository);
    expect(ran("init")).toBe(true);
    expect(statSync(join(home, "backup-password")).mode & 0o777).toBe(0o600);
    expect(warnings[0]).toContain(join(home, "backup-password"));
  });

  it.each([
    ["wrong password or no key found", "needs its password"],
    ["Stat: Access Denied.", "Cannot open"],
    ["connection refused. Is there a repository at the following location?", "Cannot open"],
  ])("of which restic says %j is not taken for new", async (complaint, message) => {
    const { ensure, ran, home } = withRestic(refusing(complaint));
    await expect(ensure(BUCKET)).rejects.toThrow(message);
    expect([ran("init"), existsSync(home)]).toEqual([false, false]);
  });

  it("is not made among other files, or where a disk seems not to be mounted", async () => {
    const { ensure, ran, folder } = withRestic("");
    mkdirSync(join(folder, "mount"));
    await expect(ensure(folder)).rejects.toThrow("neither a restic repository nor an empty folder");
    await expect(ensure(join(folder, "disk", "backups"))).rejects.toThrow("Mount its disk");
    await expect(ensure(join(folder, "mount"), true)).rejects.toThrow("held this tenant's backups");
    expect([ran("init"), readdirSync(join(folder, "mount"))]).toEqual([false, []]);
  });

  it("keeps the bucket's key out of an error", async () => {
    const { ensure } = withRestic(refusing("bad $AWS_SECRET_ACCESS_KEY"), { AWS_SECRET_ACCESS_KEY: "hunter2hunter2" });
    await expect(ensure(BUCKET)).rejects.toThrow("bad [redacted]");
  });

  it("never sees the end of a stream that broke, and stops one that it cannot take", async () => {
    const entry = { file: "a.tar", host: "acme", time: new Date(), tags: [] };
    const reader = withRestic("backup) while read -r _; do :; done; touch ran-commit;;");
    const broken = resticFor(reader).store(entry, async (input) => {
      input.write("half\n");
      throw new Error("cut");
    });
    await expect(broken).rejects.toThrow("cut");
    expect(reader.ran("commit")).toBe(false);

    const full = resticFor(withRestic("backup) echo no space left >&2; exit 1;;")).store(
      entry,
      (_, gone) => new Promise((_, reject) => gone.addEventListener("abort", reject)),
    );
    await expect(full).rejects.toThrow("restic backup failed: no space left");
  });

  it("hands over a small file even if restic has ended before it is read", async () => {
    const restic = resticFor(withRestic("dump) echo whole;;"));
    await restic.fetch("id", "a.tar", async (output) => {
      await restic.run("version");
      await restic.run("version");
      expect(await text(output)).toBe("whole\n");
    });
  });

  it("that tenants share gives each its own backups, and another's only on request", async () => {
    const snapshots = ["acme.a.test", "acme.a.test", "acme.b.test", "rival.a.test"].map((domain, index) => ({
      id: `${index}`.repeat(64),
      time: `2026-01-0${index + 1}T00:00:00Z`,
      tags: ["manifest", `tenant=${domain.split(".")[0]}`, `domain=${domain}`, "bytes=2048"],
    }));
    const { env, run } = withRestic(`snapshots) echo '${JSON.stringify(snapshots)}';;`, { RESTIC_REPOSITORY: BUCKET });
    const choose = async (options: object, domain = "acme.a.test") =>
      (await chooseBackup(resticFor({ env }), { slug: "acme", domain }, options)).id;
    expect((await listBackups("acme", { env })).map(({ id }) => id)).toEqual(["22222222", "11111111", "00000000"]);
    expect(await choose({})).toBe("11111111");
    expect(await choose({ snapshot: "00000000" })).toBe("00000000");
    expect(await choose({ from: "rival" })).toBe("33333333");
    await expect(choose({ snapshot: "33333333" })).rejects.toThrow("pass --from rival");
    await expect(choose({}, "acme.c.test")).rejects.toThrow("pass --from acme");
    await expect(choose({ snapshot: "99999999" })).rejects.toThrow("--list");
    expect((await run(["backup", "rival", "--list"])).out).toMatch(/33333333 +2026-01-04 00:00:00 UTC +2.0 KiB/);
  });
});

describe("the commands", () => {
  it("say what to install without restic", async () => {
    const { code, err } = await workspace({ PATH: "" }).run(["backup", "acme"]);
    expect([code, err]).toEqual([2, expect.stringContaining("apt install restic")]);
  });

  it.each([
    [[], "Name one, or pass --all"],
    [["acme", "--all"], "takes no tenant"],
    [["acme", "--snapshot", "00000000"], "only with --verify"],
    [["--all", "--list"], "cannot be used with"],
  ])("refuse backup %j", async (args, message) => {
    const { code, err } = await workspace().run(["backup", ...args]);
    expect([code, err]).toEqual([2, expect.stringContaining(message)]);
  });

  it("do not restore unasked", async () => {
    const { code, err } = await workspace().run(["restore", "acme"]);
    expect([code, err]).toEqual([2, expect.stringContaining("--yes")]);
  });
});

it.skipIf(process.platform === "win32")("restic can be stopped while its password command is waiting", async () => {
  const waiting = "(touch asked; while [ -e asked ]; do sleep 0.1; done) >/dev/null & exec sleep 600";
  const { env, folder } = withRestic(`cat) ${waiting};;`);
  const asked = join(folder, "asked");
  onTestFinished(() => rmSync(asked, { force: true }));
  const stop = new AbortController();
  const running = resticFor({ env, signal: stop.signal }).run("cat", "config");
  await vi.waitUntil(() => existsSync(asked), { timeout: 30_000 });
  stop.abort(new Error("interrupted"));
  await expect(running).rejects.toThrow("interrupted");
});
