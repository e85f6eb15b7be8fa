import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { FIXTURES } from "./support";
import { surface } from "./surface";

it("has every export, command, flag, spec key and route that a release had", async () => {
  const present = await surface();
  for (const release of readdirSync(FIXTURES)) {
    const promised = readFileSync(join(FIXTURES, release, "surface.txt"), "utf8")
      .trimEnd()
      .split("\n");
    const gone = promised.filter((name) => !present.includes(name));
    expect(gone, release).toEqual([]);
  }
});
