import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { Secret } from "../../core/secret";
import { appCompose } from "../../host/app/definition";
import { appFiles, appFolders } from "../../host/app/files";
import { appImages } from "../../host/app/images";
import { planPhase } from "../../host/phases";
import { describeStep, filesOf, manifestOf, renderInput, renderScript } from "../../host/render";
import { run } from "../../host/steps";
import { maskSpec } from "../../spec/mask";
import { project, withWeb } from "../spec/compose-projects";
import { folder, parse, PRIVATE_KEY } from "../spec/helpers";
import { placesHolding } from "../support/secrets";
import { planOf, SECRETS } from "./plans";

const planWith = (compose: object, files: Parameters<typeof project>[1], app = {}) =>
  planOf({ app: { compose: project(compose, files).compose, ...app } });
const written = (plan: ReturnType<typeof planOf>, name: string) =>
  (
    filesOf(planPhase("services", plan)).find(({ path }) => path === `/opt/forge/app/${name}`)!.content as Secret
  ).reveal();

it.skipIf(process.platform !== "linux")("a server gets each file's bytes and mode", () => {
  const every = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
  const files = { "c/tool*": every, "c/it's $a.conf": "\ufeffé\r\n\n", "c/empty": "", "c/latin": Buffer.from([0xe9]) };
  const root = mkdtempSync(join(folder, "root-"));
  mkdirSync(join(root, "run"));
  const steps = appFiles(planWith(withWeb({ volumes: ["./c:/c"] }), files)).map((file) =>
    run(file.path, "files", "ensure_file", { ...file, path: root + file.path }),
  );
  const input = renderInput({ name: "test", steps, secrets: [] }, { mode: "apply" });
  expect(spawnSync("bash", ["-s"], { input, env: { FORGE_ROOT: root } }).status).toBe(0);
  for (const [name, content] of Object.entries(files)) {
    const path = join(root, "opt/forge/app", name.replace("*", ""));
    expect([readFileSync(path), statSync(path).mode & 0o777]).toEqual([
      Buffer.from(content),
      name.endsWith("*") ? 0o755 : 0o644,
    ]);
  }
});

it("the server's compose file finds each file, also one that cannot lie where the user has it", () => {
  const long = { type: "bind", source: "data", target: "/data" };
  const volumes = [
    "./a.conf:/a:ro",
    "./.env:/app/.env:ro",
    "../files:/files",
    "../files/new:/new",
    "../data:/old",
    long,
  ];
  const compose = withWeb(
    { volumes, configs: [{ source: "b", target: "/etc/b" }], secrets: ["c"] },
    {},
    {
      configs: { b: { file: "b.conf" } },
      secrets: { c: { file: "../../app-c" } },
    },
  );
  const plan = planWith(
    compose,
    { "a.conf": "", ".env": "A=1", "../files/d": "", "b.conf": "" },
    { files: { "../../app-c": "" } },
  );
  expect(appCompose(plan.spec.app)).toMatchObject({
    services: {
      web: {
        volumes: [
          "./a.conf:/a:ro",
          "./.relocated/0/.env:/app/.env:ro",
          "./.relocated/1/files:/files",
          "./.relocated/1/files/new:/new",
          "../data:/old",
          { ...long, source: "./data" },
          { type: "bind", source: "./b.conf", target: "/etc/b", read_only: true },
        ],
        configs: [],
      },
    },
    secrets: { c: { file: "./.relocated/2/app-c" } },
  });
  expect(appFiles(plan).map(({ path }) => path.replace("/opt/forge/app/", ""))).toEqual([
    ".relocated/2/app-c",
    ".relocated/1/files/d",
    ".relocated/0/.env",
    "a.conf",
    "b.conf",
  ]);
  expect(appFolders(plan)).toEqual(["/opt/forge/app/data"]);
});

it("a spec that an earlier release stored keeps its compose file, so its containers stay", () => {
  const volumes = ["./data:/a", "../up:/b", "./.env:/c", "${PWD}/d:/d", { type: "bind", source: "e", target: "/e" }];
  const web = { image: "a:${UNSET}", volumes, configs: ["c"], restart: "always", logging: { driver: "none" } };
  const top = { configs: { c: { file: "/srv/c" } } };
  const compose = { services: { web: { ...web, ports: ["81:80", "8000:80"] } }, ...top };
  const plan = { ...planOf(), spec: parse({ app: { compose } }, { accepted: true }) };
  expect(appCompose(plan.spec.app)).toEqual({
    services: { web: { ...web, ports: ["81:80", "127.0.0.1:8000:80"] } },
    ...top,
  });
  expect([appFiles(plan), appFolders(plan)]).toEqual([[], []]);
});

describe("env files", () => {
  const job = { image: "job:${DOCKER_TAG}", env_file: [".env", "job.env"], environment: ["OWN=compose", "LISTED"] };
  const files = {
    ".env": "DOCKER_TAG=7\nDB_PASSWORD=local\nLISTED='it\\'s'\nLATER=first",
    "job.env": "OWN=file\nLATER=second\nSPEC=file\nTIER=file\nURL=${SITE_URL}/$DB_PASSWORD\nRAW='$a\\b'\nFLAG=decoy",
  };
  const app = { env: { SPEC: "spec" }, secretEnv: { DB_PASSWORD: "real", FLAG: "real" } };
  const plan = planWith(withWeb({}, { job }), files, app);

  it("give their values to their own service, under its environment and the spec", () => {
    const { web, job } = JSON.parse(written(plan, "docker-compose.override.yml")).services;
    expect(job.environment).toMatchObject({
      DB_PASSWORD: "real",
      LISTED: "it's",
      LATER: "second",
      SPEC: "spec",
      TIER: "file",
      URL: "https://acme-training.ctfhive.us/real",
      RAW: "$$a\\b",
      FLAG: "decoy",
    });
    expect(job.environment).not.toHaveProperty("OWN");
    expect(web.environment).not.toHaveProperty("LATER");
  });

  it("do not hand hiveforge's own .env to a service that names the user's", () => {
    expect(appCompose(plan.spec.app).services.job).not.toHaveProperty("env_file");
    expect(JSON.stringify(JSON.parse(written(plan, "docker-compose.override.yml")).services.job)).not.toContain(
      SECRETS.serverSecret.reveal(),
    );
  });

  it("give Compose what the compose file uses of .env, and no more", () => {
    expect(written(plan, ".env")).toContain("\nDOCKER_TAG=7\n");
    expect(written(plan, ".env")).not.toContain("LATER");
    expect(appImages(plan.spec)).toEqual(["nginx", "job:7"]);
  });
});

describe("what is shown of the files", () => {
  const files = {
    ".env": "GREETING=canary-01",
    "web.env": "COLOUR=canary-02\nDB_PASSWORD=canary-03",
    "db.conf": "canary-04\n",
    "c/site.conf":
      "colour = blue\npassword = canary-05\nproxy_pass http://web;\nurl = pg://a:canary-06@db\nid Zx81kQ0pLm27Vb5nRt",
    "c/block.yaml": "token: |\n  canary-07\n",
    "c/list.yaml": "- name: DB_PASSWORD\n  value: canary-08\n",
    "c/tags.xml": "<password>\ncanary-09\n</password>",
    "c/init.sql": "INSERT INTO people VALUES ('canary-10');",
    "c/tls.conf": PRIVATE_KEY,
    "c/flag.txt": "canary-11",
    "c/a.bin": Buffer.from("\0canary-12"),
    "c/map.json": '{ "apiKey":\n"canary-13" }',
  };
  const hidden = ["canary-", "Zx81kQ0pLm27Vb5nRt", PRIVATE_KEY.split("\n")[1]!];
  const web = {
    volumes: ["./c:/c"],
    env_file: "web.env",
    secrets: ["db"],
    environment: ["A=$GREETING", "B=canary-03"],
  };
  const compose = withWeb(web, {}, { secrets: { db: { file: "db.conf" } } });
  const manifestWith = (edits = {}) =>
    manifestOf(planPhase("services", planWith(compose, { ...files, ...edits })), "key");

  it("has no secret, in the stack's triggers, the audit log's commands, a script or the printed spec", () => {
    const plan = planWith(compose, files);
    const [phase, masked] = [planPhase("services", plan), maskSpec(plan.spec)];
    const places = {
      triggers: JSON.stringify(manifestWith()),
      commands: phase.steps.map(describeStep).join("\n"),
      script: renderScript(planPhase("services", { ...plan, spec: masked }), "apply"),
      spec: JSON.stringify(masked),
      input: renderInput(phase, { mode: "apply" }),
    };
    expect(placesHolding(hidden, places)).toEqual(["input"]);
    expect(places.triggers).toContain("colour = blue\\npassword = [redacted]\\nproxy_pass http://web;\\n[redacted]");
  });

  it.each(Object.keys(files))("changes with %s, so that an edit is a release", (name) => {
    const edited = Buffer.from(files[name as keyof typeof files])
      .toString()
      .replace(/canary-|PRIVATE/, "other");
    expect(manifestWith({ [name]: edited })).not.toEqual(manifestWith());
  });

  it("masks their secrets in what the app prints", () => {
    const { secrets } = planPhase("services", planWith(compose, files));
    expect(secrets.map((secret) => secret.reveal())).toEqual(
      expect.arrayContaining(["canary-03", "canary-04", "canary-05", "canary-06", "canary-11", PRIVATE_KEY.trim()]),
    );
  });
});
