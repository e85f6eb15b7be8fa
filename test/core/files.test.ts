import { existsSync } from "node:fs";
import { expect, it } from "vitest";
import { withScratchFolder } from "../../core/files";

it("deletes a scratch folder when the work throws before it has a promise", async () => {
  let folder = "";
  const work = withScratchFolder((made) => {
    folder = made;
    throw new Error("early");
  });
  await expect(work).rejects.toThrow("early");
  expect([folder !== "", existsSync(folder)]).toEqual([true, false]);
});
