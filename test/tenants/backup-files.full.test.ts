import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { project } from "../spec/compose-projects";
import { describeLab } from "../support/lab";
import { destroy, healthy, hiveforge, onGuest, scratch } from "../support/tenants";
import { expectClean } from "./days";

const SLUG = "mounted";
const { compose, home } = project(
  `services:
  web:
    image: busybox
    command: httpd -f -p 3000 -h /site
    init: true
    ports: ["3000:3000"]
    volumes: ["./index.html:/site/index.html", "./conf:/conf"]
`,
  { "index.html": "one\n", "conf/edited": "one\n", "conf/dropped": "one\n", "conf/the app's": "one\n" },
);
const specWith = (app = {}) => ({ name: SLUG, servers: [{ role: "app" }], app: { compose, ...app } });

describeLab("files that travel into writable mounts", () => {
  let address: string;
  const inWeb = (script: string) => onGuest(address, `docker exec $(docker ps -q) sh -c '${script}'`);
  const contents = async () => (await inWeb("grep . /site/index.html /conf/*")).split("\n");
  const succeeds = async (...args: string[]) => {
    const { code, stderr } = await hiveforge(args);
    expect(code, stderr).toBe(0);
  };
  afterAll(() => destroy(SLUG));

  it("are the present release's after a restore, which brings back only what the app wrote", async () => {
    const repository = ["--repo", join(scratch(), "backups")];
    address = (await healthy(specWith())).servers[0]!.address!;
    await inWeb('for file in /conf/the* /conf/upload; do echo data >"$file"; done');
    await succeeds("backup", SLUG, ...repository);

    await inWeb("rm /conf/the* /conf/upload");
    for (const name of ["index.html", "conf/edited", "conf/added"]) writeFileSync(join(home, name), "two\n");
    rmSync(join(home, "conf/dropped"));
    await healthy(specWith());
    await succeeds("restore", SLUG, "--yes", ...repository);
    expect(await contents()).toEqual([
      "/site/index.html:two",
      "/conf/added:two",
      "/conf/edited:two",
      "/conf/the app's:data",
      "/conf/upload:data",
    ]);
    await expectClean(SLUG);
  });

  it("stay on the server once their folder is listed as the app's data", async () => {
    const before = await contents();
    await healthy(specWith({ dataFolders: ["./conf"] }));
    expect(await contents()).toEqual(before);
  });
});
