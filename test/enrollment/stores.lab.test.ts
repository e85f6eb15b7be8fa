import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { loadOrganisation } from "../../enrollment/organisation/file";
import { startS3 } from "../support/s3";
import { SoftToken, describeWithTokens } from "../support/softhsm";
import { Desk, objectsIn, removeDesks, shardsIn, succeeded, without } from "./window-support";

describeWithTokens("shard storage", () => {
  let desk: Desk;
  let [a, b, c] = ["", "", ""];

  beforeAll(async () => {
    desk = await new Desk().found(new SoftToken("alice"));
    [a, b, c] = desk.stores as [string, string, string];
  });
  afterAll(removeDesks);

  it("fails clearly with one store of three", async () => {
    const { code, stderr } = await without([a, c], () => desk.tryOpen());
    expect(code).toBe(1);
    expect(stderr).toMatch(new RegExp(`2 of 3 are needed, and 1 is sound.*\n +${a} is missing.*\n +${c} is missing`));
    expect(readdirSync(desk.tmpfs)).toEqual([]);
  });

  it("refuses a new list of stores that could lose fewer, and keeps every shard", async () => {
    const refused = await desk.publish("--store", join(desk.folder, "one-more"));
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("0 could be lost instead of 1") });
    expect(desk.stores.map((store) => shardsIn(store).length)).toEqual([1, 1, 1]);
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
    expect(await desk.warnings()).toContain(`${a} has a corrupt shard`);
    succeeded(await desk.publish());
    expect(desk.stores.map((store) => shardsIn(store).length)).toEqual([1, 1, 1]);

    rmSync(b, { recursive: true });
    renameSync(`${b}.old`, b);
    const { code, stdout } = await desk.admin("status", "--json");
    expect([code, JSON.parse(stdout)]).toMatchObject([1, { sound: 2, faults: [{ store: b, kind: "stale" }] }]);
  });

  it("moves to buckets, each with its own keys, where a machine that knew only the folders finds it", async ({
    skip,
  }) => {
    if (!process.env.CI && spawnSync("micromamba", ["--version"]).error)
      skip("the S3 server is installed by micromamba");
    const roots = ["east", "west"].map((name) => join(desk.folder, name));
    for (const root of roots) mkdirSync(join(root, "shards"), { recursive: true });
    const [east, west] = [await startS3(roots[0]!, "east", "secret-1"), await startS3(roots[1]!, "west", "secret-2")];
    onTestFinished(async () => void (await Promise.all([east.stop(), west.stop()])));
    const buckets = [`s3:${east.url}/shards/team`, `s3:${west.url}/shards?credentials=WEST&region=eu-west-1`];
    const keys = { AWS_ACCESS_KEY_ID: "east", AWS_SECRET_ACCESS_KEY: "secret-1", WEST_ACCESS_KEY_ID: "west" };
    const move = () => desk.publish(...[...buckets, a].flatMap((store) => ["--store", store]));
    const before = readFileSync(desk.record);

    Object.assign(desk.env, keys, { WEST_SECRET_ACCESS_KEY: "mistyped" });
    expect((await move()).stderr).toContain(`${buckets[1]} cannot be used: it answered 403`);
    desk.env.WEST_SECRET_ACCESS_KEY = "secret-2";
    succeeded(await move());
    succeeded(await desk.publish());
    expect(
      [join(roots[0]!, "shards/team"), join(roots[1]!, "shards"), b].map((store) => shardsIn(store).length),
    ).toEqual([1, 1, 0]);

    writeFileSync(desk.record, before);
    expect(await without([a], () => desk.warnings())).toContain(`${a} is missing its shard`);
    expect(loadOrganisation(desk.env).storage.stores).toEqual([...buckets, a]);
    await east.stop();
    expect(await desk.warnings()).toContain(`${buckets[0]} cannot be used`);
  });
});
