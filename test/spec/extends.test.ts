import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { readTemplates } from "../../control-plane/billing/templates";
import { readRemoteRequest } from "../../control-plane/fleet/intake";
import { type ParseOptions, parseSpec } from "../../spec/parse";
import { workspace } from "../cli/support";
import { KEY, problemsOf } from "./helpers";

const { provisionTenant }: typeof import("../../library") = createRequire(__filename)("hiveforge");

const BASE = { baseDomain: "ctfhive.us", authorizedKey: KEY };

/** A folder with these files, each given as text or as data. */
function filesOf(files: Record<string, string | object>) {
  const space = workspace();
  const at = (name: string) => join(space.folder, name);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), typeof content === "string" ? content : JSON.stringify(content));
  }
  const parse = (keys: object, options?: ParseOptions) =>
    parseSpec({ name: "Acme", extends: "base.yaml", ...keys }, { env: {}, folder: space.folder, ...options });
  const problems = (keys: object, options?: ParseOptions) =>
    problemsOf(() => parse(keys, options)).map((problem) => problem.replaceAll(`${space.folder}/`, ""));
  return { ...space, at, parse, problems };
}

const composeOf = (name: string) => ({ services: { [name]: { image: "nginx", ports: ["8000:80"] } } });

describe("a spec that extends a file", () => {
  it("merges mappings in either spelling, and replaces a list, a reference and a compose file whole", () => {
    const { parse } = filesOf({
      "base.yaml": {
        ...BASE,
        ssh_port: 2200,
        serverSecret: { fromFile: "gone" },
        servers: [{ role: "edge" }, { role: "app" }],
        app: { compose: composeOf("old"), env: { A: "base", B: "base", my_name: "base" }, health_path: "/up" },
      },
    });
    const own = {
      sshPort: 2222,
      serverSecret: { fromEnv: "S" },
      servers: [{ plan: "g6-standard-4" }],
      app: { compose: composeOf("web"), env: { C: "own", A: "own", myName: "own" } },
    };
    const env = { S: "a-secret-that-is-long-enough" };
    const app = {
      ...own.app,
      env: { A: "own", B: "base", my_name: "base", C: "own", myName: "own" },
      healthPath: "/up",
    };
    const writtenOut = parseSpec({ name: "Acme", ...BASE, ...own, app }, { env });
    expect(JSON.stringify(parse(own, { env }))).toBe(JSON.stringify(writtenOut));
  });

  it("starts each path from the file that has it, along a chain", () => {
    const { parse } = filesOf({
      "far/root.yaml": { ...BASE, authorizedKey: ["key.pub"], app: { secretEnv: { FAR: { fromFile: "secret" } } } },
      "far/key.pub": KEY,
      "far/secret": "far",
      "near/base.yaml": {
        extends: "../far/root.yaml",
        servers: [{ cloudInit: { overlay: "overlay.yaml" } }],
        app: { compose: "compose.yaml" },
      },
      "near/overlay.yaml": "timezone: UTC",
      "near/compose.yaml": composeOf("near"),
      secret: "own",
    });
    expect(parse({ extends: "near/base.yaml", app: { secretEnv: { OWN: { fromFile: "secret" } } } })).toMatchObject({
      authorizedKey: [KEY],
      servers: [{ cloudInit: { overlay: { timezone: "UTC" } } }],
      app: { compose: { services: { near: {} } }, secretEnv: { FAR: "far", OWN: "own" } },
    });
  });

  it("drops what `unset` lists, and takes a key with no value for neither keeping nor dropping", () => {
    const app = { image: "nginx", port: 80, env: { A: "1", B: "2" } };
    const { parse, problems } = filesOf({ "base.yaml": { ...BASE, expires_at: "2099-01-01", app } });
    const spec = parse({ unset: ["expiresAt", "app.env.A"] });
    expect([spec.expiresAt, spec.app.env]).toEqual([undefined, { B: "2" }]);
    expect(parse({ unset: "app", app: { healthPath: "/up" } }).app).toEqual({
      env: {},
      secretEnv: {},
      healthPath: "/up",
    });
    expect(problems({ unset: ["app.env.C"] })).toEqual([expect.stringMatching(/^unset\[0\]: app.env.C is set by no/)]);
    expect(problems({ app: null })).toEqual([
      expect.stringMatching(/^app: has no value, and base.yaml.*unset: \[app\]/),
    ]);
    expect(problems({ app: { env: { A: null } } })).toEqual([expect.stringMatching(/^app.env.A: has no value/)]);
    expect(problems({ ...BASE, extends: undefined, unset: ["app"] })).toEqual([expect.stringContaining("Set extends")]);
  });

  it("names the file that has each bad key", () => {
    const { problems } = filesOf({
      "root.yaml": { ...BASE, teir: "pro", app: { env: { "1": "x" } } },
      "base.yaml": { extends: "root.yaml", servers: [{ role: "db" }] },
    });
    expect(problems({ sshPort: 0 })).toEqual([
      expect.stringMatching(/^teir: .* \(This key is in root.yaml.\)$/),
      expect.stringMatching(/^sshPort: [^(]*$/),
      expect.stringMatching(/^servers\[0\].role: .* \(This key is in base.yaml.\)$/),
      expect.stringMatching(/^app.env.1: .* \(This key is in root.yaml.\)$/),
    ]);
  });

  it("is refused for a circle, also through a link, and for a base that cannot be read", () => {
    const { problems, at } = filesOf({
      "a.yaml": "extends: b.yaml",
      "b.yaml": "extends: ./a.yaml",
      "self.yaml": "extends: here/self.yaml",
      "broken.yaml": "a: [",
      "dangling.yaml": "extends: gone.yaml",
    });
    symlinkSync(".", at("here"));
    const problem = (path: unknown) => problems({ extends: path }).join();
    expect(problem("a.yaml")).toContain("circle: a.yaml extends b.yaml extends a.yaml.");
    expect(problem("self.yaml")).toContain("goes in a circle");
    expect(problem("broken.yaml")).toMatch(/^extends: broken.yaml: line 1/);
    expect(problem("dangling.yaml")).toMatch(/^extends: gone.yaml: there is no such file.*is in dangling.yaml/);
    expect(problem(["a.yaml", "b.yaml"])).toContain("must be the path of one file");
  });

  it("reads no base outside the folder that it is confined to, and none over HTTP", () => {
    const { problems, at } = filesOf({ "outside.yaml": BASE, "repo/base.yaml": "extends: ../outside.yaml" });
    expect(problems({}, { folder: at("repo") })).toEqual([]);
    expect(problems({}, { folder: at("repo"), confineTo: at("repo") })).toEqual([
      expect.stringContaining("is not a file of this repository"),
    ]);
    expect(
      problemsOf(() => readRemoteRequest({ name: "Acme", ...BASE, extends: at("outside.yaml") }, {}, true)),
    ).toEqual([expect.stringMatching(/^extends: is not a key of a spec that comes over HTTP/)]);
  });
});

describe("every way in", () => {
  const shared = {
    "bases/base.yaml": { ...BASE, servers: [{ role: "edge" }, { role: "app" }], app: { compose: "compose.yaml" } },
    "bases/compose.yaml": composeOf("shared"),
    "bases/weak.yaml": { ...BASE, servers: [{ cloudInit: { overlay: { ssh_pwauth: true } } }] },
  };

  it("the command lays its flags over the base's servers, and blames no file for a flag", async () => {
    const { run, at } = filesOf({ ...shared, "acme.yaml": "name: Acme\nextends: bases/base.yaml" });
    const { out } = await run(["validate", at("acme.yaml"), "--region", "eu-west", "--json"]);
    expect(JSON.parse(out).servers).toMatchObject(["edge", "app"].map((role) => ({ role, region: "eu-west" })));
    const { err } = await run(["validate", at("acme.yaml"), "--region", "no where", "--base-domain", "x"]);
    expect(err).toMatch(/baseDomain[^]*servers\[1\].region/);
    expect(err).not.toContain("base.yaml");
  });

  it("the command and the library name the base that has a bad overlay", async () => {
    const { run, at, env, folder } = filesOf({ ...shared, "acme.yaml": "name: Acme\nextends: bases/weak.yaml" });
    expect((await run(["validate", at("acme.yaml")])).err).toContain("weak.yaml");
    for (const dryRun of [true, false]) {
      const running = provisionTenant({ name: "Acme", extends: "bases/weak.yaml" }, { env, folder, dryRun });
      await expect(running).rejects.toThrow("weak.yaml");
    }
  });

  it("the library builds the base's servers", async () => {
    const { env, folder } = filesOf(shared);
    const result = await provisionTenant({ name: "Acme", extends: "bases/base.yaml" }, { env, folder, dryRun: true });
    expect([result.status, ...result.servers.map(({ role }) => role)]).toEqual(["ACTIVE", "edge", "app"]);
  });

  it("the control plane's templates share a base, and are held to their rules through it", () => {
    const { folder, write } = filesOf({
      ...shared,
      "solo.yaml": "extends: bases/base.yaml",
      "pro.yaml": "extends: solo.yaml\napp: { secretEnv: { SMTP: { fromEnv: SMTP } } }",
    });
    const read = () => readTemplates(folder, { SMTP: "mail-password" }, true);
    expect(read().get("pro")).toMatchObject({
      tier: "pro",
      app: { compose: { services: { shared: {} } }, secretEnv: { SMTP: "mail-password" } },
    });
    write("bases/base.yaml", JSON.stringify({ ...BASE, name: "Shared" }));
    expect(read).toThrow(/name: comes from the checkout.*bases\/base.yaml/);
  });
});

describe("`hiveforge fleet`", () => {
  const files = {
    "base.yaml": BASE,
    "_unused.yaml": { tier: "pro" },
    "prod.yaml": { name: "Prod", extends: "base.yaml", serverSecret: { fromEnv: "NOT_HERE" } },
    "_staging.yaml": { name: "Staging", extends: "prod.yaml" },
  };

  it("passes over bases, but never over a file with a name, and needs no secret", async () => {
    const { run, folder, at } = filesOf(files);
    expect(await run(["fleet", folder])).toEqual({
      code: 0,
      out: `staging ${at("_staging.yaml")}\nprod ${at("prod.yaml")}\n`,
      err: "",
    });
  });

  it("fails for a tenant that has lost its name, and for a slug that two files have", async () => {
    const { run, folder } = filesOf({ ...files, "lost.yaml": BASE, "twin.yaml": "extends: prod.yaml" });
    const { code, out, err } = await run(["fleet", folder]);
    expect([code, out]).toEqual([2, ""]);
    expect(err).toMatch(/lost.yaml: name: is required[^]*twin.yaml: slug: "prod" is also/);
  });
});
