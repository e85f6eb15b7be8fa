import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { SoftToken, describeWithTokens } from "../support/softhsm";
import { Workstation, recordIn, removeWorkstations, shardsIn, without } from "./window-support";

describeWithTokens("shard storage, whichever store fails", () => {
  let workstation: Workstation;
  let [a, c] = ["", ""];

  beforeAll(async () => {
    workstation = await new Workstation().found(new SoftToken("alice"));
    [a, , c] = workstation.stores as [string, string, string];
  });
  afterAll(removeWorkstations);

  it("opens a window from any two of three", async () => {
    for (const store of workstation.stores)
      expect(await without([store], () => workstation.warnings())).toContain(`${store} is missing its shard`);
  });

  it("loses nothing in a publish that a store refuses, at the shards or at the record", async () => {
    const before = readFileSync(workstation.record, "utf8");
    writeFileSync(join(workstation.folder, "file"), "");
    const refused = await workstation.publish("--store", a, "--store", c, "--store", "file");
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("Nothing was changed") });
    expect(readFileSync(workstation.record, "utf8")).toBe(before);
    expect(shardsIn(a)).toHaveLength(1);

    const record = recordIn(c);
    rmSync(record);
    mkdirSync(record);
    expect(await workstation.publish()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("The change is made, but a store lacks it"),
    });
    expect(shardsIn(c)).toHaveLength(2);
    rmSync(record, { recursive: true });
    expect(await without([a], () => workstation.warnings())).toContain(`${c} is missing its copy of the record`);
  });
});
