import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { touchedTenants } from "../../cli/github/changes";
import { domainNeedsOf } from "../../clouds/dns/domain-checks";
import { providerOf } from "../../components/dynamic/handlers";
import { placementOf } from "../../spec/placement";
import { provisionTenant } from "../../tenants/provision";
import { editProblems } from "../../tenants/up/preflight";
import { project, SQLITE, withWeb } from "../spec/compose-projects";
import { newHome, specOf, storedTenant } from "./operation-support";

const tenantWith = (data: object) => ({
  dns: "manual",
  app: { compose: withWeb({ volumes: ["data:/data"] }, {}, { volumes: { data } }) },
});
const REFUSED = /app.compose.volumes.data.driver.*the volume exists/;

it("the library refuses another driver for a volume that exists", () => {
  const problemsOf = (data: object) =>
    editProblems(specOf(tenantWith(data)), storedTenant(tenantWith({})).state, { allowReplace: [], rename: false });
  expect(JSON.stringify(problemsOf({ driver: "nfs" }))).toMatch(REFUSED);
  expect(problemsOf({ driver: "local" })).toEqual([]);
});

it("so does plain Pulumi", async () => {
  const inputsOf = (data: object) => {
    const spec = specOf(tenantWith(data));
    return {
      outline: placementOf(spec),
      spec: JSON.stringify(spec),
      domain: domainNeedsOf(spec),
      allowReplace: [],
      used: [],
    };
  };
  const { failures } = await providerOf("Charter").check!(inputsOf({}), inputsOf({ driver: "nfs" }));
  expect(failures?.map(({ reason }) => reason)).toEqual([expect.stringMatching(REFUSED)]);
});

it("a pull request touches the tenants whose mounted files it edits, adds or removes", () => {
  const tenant = (name: string, app: object) => JSON.stringify({ name, baseDomain: "example.test", app });
  const checkout = () =>
    project(withWeb({ image: "a:$TAG", volumes: ["./conf:/conf:ro"] }), {
      ".env": "TAG=1",
      "conf/a": "",
      "conf/b": "",
      "../tenants/shop.json": tenant("Shop", { compose: "../app/compose.yaml" }),
      "../tenants/other.json": tenant("Other", {}),
    }).root;
  const [base, head] = [checkout(), checkout()];
  rmSync(join(head, "app/conf/b"));
  writeFileSync(join(head, "app/conf/c"), "");
  const touchedBy = (filename: string) =>
    touchedTenants({ base, head, folder: "tenants" }, [{ filename }] as never, {}).files.map(({ file }) => file);
  for (const name of [".env", "conf/a", "conf/b", "conf/c"])
    expect(touchedBy(`app/${name}`)).toEqual(["tenants/shop.json"]);
  expect(touchedBy("app/README.md")).toEqual([]);
});

it("a run tells of the local data that it leaves behind", async () => {
  const { compose } = project(withWeb({ volumes: ["./data:/data"] }), { "data/app.db": SQLITE });
  const tenant = { name: "Acme", baseDomain: "example.test", app: { compose } };
  const { warnings } = await provisionTenant(tenant, { dryRun: true, env: { HIVEFORGE_HOME: newHome() } });
  expect(warnings).toContainEqual(expect.stringMatching(/.\/data holds data/));
});

it("the schema's validator loads only for a compose file", () => {
  const loadsFor = (app: object) => {
    const script = `require("./dist/spec/parse").parseSpec(${JSON.stringify({ name: "A", baseDomain: "a.test", app })}, { keyOptional: true });
      console.log(require.resolve("ajv") in require.cache)`;
    return execFileSync(process.execPath, ["-e", script], { encoding: "utf8" }).trim();
  };
  expect([loadsFor({}), loadsFor({ compose: withWeb() })]).toEqual(["false", "true"]);
});
