import { existsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { makeFolder, withScratchFolder } from "../../core/files";

it("deletes a scratch folder when the work throws before it has a promise", async () => {
  let folder = "";
  const work = withScratchFolder((made) => {
    folder = made;
    throw new Error("early");
  });
  await expect(work).rejects.toThrow("early");
  expect([folder !== "", existsSync(folder)]).toEqual([true, false]);
});

it("makes a folder and those above it, and says whether it is new", () =>
  withScratchFolder(async (root) => {
    const path = join(root, "a", "b");
    expect([makeFolder(path, 0o700), makeFolder(path)]).toEqual([true, false]);
    expect(statSync(join(root, "a")).mode & 0o777).toBe(0o700);
    writeFileSync(join(root, "file"), "");
    expect(() => makeFolder(join(root, "file"))).toThrow("EEXIST");
    expect(() => makeFolder(join(root, "file", "a"))).toThrow("ENOTDIR");
  }));
