import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { loadOrganisation } from "../../enrollment/organisation/file";
import { startS3 } from "../support/s3";
import { SoftToken, describeWithTokens } from "../support/softhsm";
import { Workstation, objectsIn, removeWorkstations, shardsIn, succeeded, without } from "./window-support";

describeWithTokens("shard storage", () => {
  let workstation: Workstation;
  let [a, b, c] = ["", "", ""];

  beforeAll(async () => {
    workstation = await new Workstation().found(new SoftToken("alice"));
    [a, b, c] = workstation.stores as [string, string, string];
  });
  afterAll(removeWorkstations);

  it("fails clearly with one store of three", async () => {
    const { code, stderr } = await without([a, c], () => workstation.tryOpen());
    expect(code).toBe(1);
    expect(stderr).toMatch(new RegExp(`2 of 3 are needed, and 1 is sound.*\n +${a} is missing.*\n +${c} is missing`));
    expect(readdirSync(workstation.tmpfs)).toEqual([]);
  });

  it("refuses a new list of stores that could lose fewer, and keeps every shard", async () => {
    const refused = await workstation.publish("--store", join(workstation.folder, "one-more"));
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("0 could be lost instead of 1") });
    expect(workstation.stores.map((store) => shardsIn(store).length)).toEqual([1, 1, 1]);
  });

  it("makes a change that a store cannot take, and says how to bring that store up to date", async () => {
    const before = loadOrganisation(workstation.env).revision;
    const { code, stderr } = await without([c], () => {
      writeFileSync(c, "a file in the folder's place");
      return workstation.admin("policy", "--window", "30m", "--pin-stdin").finally(() => rmSync(c));
    });
    expect([code, loadOrganisation(workstation.env).revision]).toEqual([1, before + 1]);
    expect(stderr).toContain("The change is made, but a store lacks it and may hold old shards. Repair that, and run");
    succeeded(await workstation.publish());
  });

  it("tells a store nothing", () => {
    const held = Buffer.concat(objectsIn(a).map((path) => readFileSync(path)));
    expect(
      ["alice", "acme", "CERTIFICATE", "PRIVATE KEY", "require(", b].filter((word) => held.includes(word)),
    ).toEqual([]);
  });

  it("reports a corrupt shard and a stale store, and a publish repairs them", async () => {
    cpSync(b, `${b}.old`, { recursive: true });
    const shard = readFileSync(shardsIn(a)[0]!);
    shard[1000]! ^= 1;
    writeFileSync(shardsIn(a)[0]!, shard);
    expect(await workstation.warnings()).toContain(`${a} has a corrupt shard`);
    succeeded(await workstation.publish());
    expect(workstation.stores.map((store) => shardsIn(store).length)).toEqual([1, 1, 1]);

    rmSync(b, { recursive: true });
    renameSync(`${b}.old`, b);
    const { code, stdout } = await workstation.admin("status", "--json");
    expect([code, JSON.parse(stdout)]).toMatchObject([1, { sound: 2, faults: [{ store: b, kind: "stale" }] }]);
  });

  it("moves to buckets, each with its own keys, where a machine that knew only the folders finds it", async ({
    skip,
  }) => {
    if (!process.env.CI && spawnSync("micromamba", ["--version"]).error)
      skip("the S3 server is installed by micromamba");
    const roots = ["east", "west"].map((name) => join(workstation.folder, name));
    for (const root of roots) mkdirSync(join(root, "shards"), { recursive: true });
    const [east, west] = [await startS3(roots[0]!, "east", "secret-1"), await startS3(roots[1]!, "west", "secret-2")];
    onTestFinished(async () => void (await Promise.all([east.stop(), west.stop()])));
    const buckets = [`s3:${east.url}/shards/team`, `s3:${west.url}/shards?credentials=WEST&region=eu-west-1`];
    const keys = { AWS_ACCESS_KEY_ID: "east", AWS_SECRET_ACCESS_KEY: "secret-1", WEST_ACCESS_KEY_ID: "west" };
    const move = () => workstation.publish(...[...buckets, a].flatMap((store) => ["--store", store]));
    const before = readFileSync(workstation.record);

    Object.assign(workstation.env, keys, { WEST_SECRET_ACCESS_KEY: "mistyped" });
    expect((await move()).stderr).toContain(`${buckets[1]} cannot be used: it answered 403`);
    workstation.env.WEST_SECRET_ACCESS_KEY = "secret-2";
    succeeded(await move());
    succeeded(await workstation.publish());
    expect(
      [join(roots[0]!, "shards/team"), join(roots[1]!, "shards"), b].map((store) => shardsIn(store).length),
    ).toEqual([1, 1, 0]);

    writeFileSync(workstation.record, before);
    expect(await without([a], () => workstation.warnings())).toContain(`${a} is missing its shard`);
    expect(loadOrganisation(workstation.env).storage.stores).toEqual([...buckets, a]);
    await east.stop();
    expect(await workstation.warnings()).toContain(`${buckets[0]} cannot be used`);
  });
});
