import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  readdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { StackFiles } from "../../../engine/storage/files";
import { FullDiskGuard } from "../../../engine/storage/full-disk";

const version = (urn: string) => JSON.stringify({ version: 3, checkpoint: { latest: { resources: [{ urn }] } } });

function backend() {
  const folder = mkdtempSync(join(tmpdir(), "hf-guard-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  /** As the engine writes. */
  const publish = (path: string, text: string) => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.1.tmp`, text);
    renameSync(`${path}.1.tmp`, path);
  };
  const path = join(folder, ".pulumi", "stacks", "hiveforge", "acme.json");
  publish(path, version("first"));
  const guard = new FullDiskGuard(folder, "acme");
  return { folder, path, publish, guard, env: { PULUMI_BACKEND_URL: `file://${folder}` } };
}

describe("a stack whose disk fills", () => {
  it("is put back as it last was whole, though the engine has cut off its backup too", async () => {
    const { path, publish, guard } = backend();
    const run = guard.during(async () => {
      publish(path, version("second"));
      await vi.waitFor(() => expect(readFileSync(`${path}.whole`, "utf8")).toBe(version("second")), 30_000);
      publish(path, version("third").slice(0, 20));
      publish(`${path}.bak`, "");
      throw new Error("no space left on device");
    });
    await expect(run).rejects.toThrow("no space");
    expect(readFileSync(path, "utf8")).toBe(version("second"));
    expect(readdirSync(dirname(path)).sort()).toEqual(["acme.json", "acme.json.bak"]);
  });

  it("can be read at once, and is mended by the next run if this one dies", async () => {
    const { folder, path, publish, guard, env } = backend();
    await guard.during(async () => {
      publish(path, "");
      const read = await new StackFiles(env).read("acme", false);
      expect(read?.deployment.resources).toEqual([{ urn: "first" }]);
      new FullDiskGuard(folder, "acme").repair();
      expect(readFileSync(path, "utf8")).toBe(version("first"));
    });
  });

  it("leaves two files in the folder that the engine lists at every save, not four", async () => {
    const { path, publish, guard } = backend();
    await guard.during(async () => {
      for (const suffix of [".attrs", ".bak", ".bak.attrs"]) publish(path + suffix, "{}");
    });
    expect(readdirSync(dirname(path)).sort()).toEqual(["acme.json", "acme.json.bak"]);
  });

  it("never takes the backup of an earlier stack for its own", () => {
    const { path, publish, guard } = backend();
    publish(`${path}.bak`, version("of a tenant that was destroyed"));
    publish(path, "");
    guard.repair();
    expect(readFileSync(path, "utf8")).toBe("");
  });

  it("loses a lock and attributes that were cut off, and keeps a whole lock", async () => {
    const { folder, path, publish, guard, env } = backend();
    const locks = join(folder, ".pulumi", "locks", "organization", "hiveforge", "acme");
    publish(join(locks, "cut.json"), "");
    publish(join(locks, "live.json"), JSON.stringify({ hostname: "elsewhere", pid: 7 }));
    publish(`${path}.attrs`, "");
    expect((await new StackFiles(env).plainHolders()).get("organization/hiveforge/acme")).toMatchObject({ pid: 7 });
    guard.repair();
    expect(readdirSync(locks)).toEqual(["live.json"]);
    expect(existsSync(`${path}.attrs`)).toBe(false);
  });
});
