import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, expect, it } from "vitest";
import { readRemoteRequest } from "../../control-plane/fleet/intake";
import { MAX_FILES, MAX_FILES_BYTES } from "../../spec/compose/app-files";
import { maskSpec, secretsOf } from "../../spec/mask";
import { type ParseOptions, parseSpec } from "../../spec/parse";
import { project, SQLITE, withWeb } from "./compose-projects";
import { MINIMAL, parse, problems, problemsOf } from "./helpers";

const one = (pattern: RegExp) => [expect.stringMatching(pattern)];
const mounting = (...volumes: unknown[]) => withWeb({ volumes });
const BINARY = Buffer.from([0, 255, 128, 13, 10]);

function read(content: object, files: Parameters<typeof project>[1], app = {}, options: ParseOptions = {}) {
  const warnings: string[] = [];
  const { compose } = project(content, files);
  const spec = parse({ app: { compose, ...app } }, { onWarning: (warning) => warnings.push(warning), ...options });
  return { spec, keys: Object.keys(spec.app.files ?? {}), warnings };
}

const refusals = (...args: Parameters<typeof read>) => problemsOf(() => read(...args));

describe("what a compose file refers to beside itself", () => {
  const everything = withWeb(
    {
      image: "nginx:$TAG",
      volumes: ["./conf:/etc/conf:ro", "${PWD}/run.sh:/run.sh", { type: "bind", source: "../logo", target: "/logo" }],
      env_file: ["web.env", { path: "absent.env", required: false }],
      secrets: ["key"],
      configs: ["site"],
    },
    {},
    { secrets: { key: { file: "key.txt" }, unused: { file: "gone" } }, configs: { site: { file: "./site.conf" } } },
  );
  const files = {
    ".env": "TAG=1",
    "conf/a.conf": "\ufeffa\r\n",
    "conf/deep/b": "",
    "conf/.git/config": "",
    "run.sh*": "#!/bin/sh\n",
    "../logo": BINARY,
    "web.env": "A=1",
    "key.txt": "k",
    "site.conf": "[redacted]",
    "README.md": "",
  };

  it("is read into the spec, byte for byte, and nothing else is", () => {
    expect(read(everything, files).spec.app.files).toEqual({
      "../logo": { base64: BINARY.toString("base64") },
      "./.env": "TAG=1",
      "./conf/a.conf": "\ufeffa\r\n",
      "./conf/deep/b": "",
      "./key.txt": "k",
      "./run.sh": { text: "#!/bin/sh\n", executable: true },
      "./site.conf": { base64: btoa("[redacted]") },
      "./web.env": "A=1",
    });
  });

  it("leaves a spec that parses to itself, in a folder that has other files", () => {
    const { home } = project({}, { "absent.env": "B=1", "data/a": "", ".env": "TAG=2" });
    for (const { spec } of [read(everything, files), read(mounting("./data:/data"), {})]) {
      for (const options of [{}, { accepted: true }, { files: false }]) {
        const again = parseSpec(JSON.parse(JSON.stringify(spec)), { env: {}, folder: home, ...options });
        expect(JSON.stringify(again)).toBe(JSON.stringify(spec));
      }
    }
  });

  it("is not looked for when a stored spec is applied again", () => {
    const { home } = project({}, { "data/a": "" });
    const { app } = parse({ app: { compose: mounting("./data:/data") } }, { folder: home, accepted: true });
    expect(app).not.toHaveProperty("files");
  });

  it("adds no key to a spec whose compose file refers to nothing", () => {
    expect(read(withWeb({ image: "a:${TAG:-1}" }), { ".env": "OTHER=1" }).spec.app).not.toHaveProperty("files");
  });

  it("lies beside the tenant's file for a compose file written there, but for a .env that is not named", () => {
    const { home: folder } = project({}, { "a.conf": "a", ".env": "TAG=2" });
    const keysOf = (keys: object) => Object.keys(parse({ app: { compose: withWeb(keys) } }, { folder }).app.files!);
    expect(keysOf({ image: "a:${TAG:-1}", volumes: ["./a.conf:/a"] })).toEqual(["./a.conf"]);
    expect(keysOf({ image: "a:$TAG", env_file: ".env" })).toEqual(["./.env"]);
  });

  it("lies beside the base file that has the compose file", () => {
    const base = JSON.stringify({ app: { compose: mounting("./a.conf:/a") } });
    const { home } = project({}, { "base.json": base, "a.conf": "a" });
    expect(parse({ extends: join(home, "base.json") }).app.files).toEqual({ "./a.conf": "a" });
  });

  it("may be named by a variable of .env", () => {
    const { keys } = read(mounting("${CONF}:/conf"), { ".env": "CONF=./etc", "etc/a": "" });
    expect(keys).toEqual(["./.env", "./etc/a"]);
  });

  it("includes a seccomp profile", () => {
    const compose = withWeb({ security_opt: ["seccomp:profile.json", "seccomp=unconfined"] });
    expect(read(compose, { "profile.json": "{}" }).keys).toEqual(["./profile.json"]);
  });

  it("gives way to app.files", () => {
    const { spec } = read(mounting("./c:/c"), { "c/a": "disk", "c/b": "disk" }, { files: { "c/a": "given" } });
    expect(spec.app.files).toEqual({ "./c/a": "given", "./c/b": "disk" });
  });

  it.each([
    [/volumes\[0\]: .\/nginx.conf does not exist beside the compose file/, mounting("./nginx.conf:/etc/a")],
    [/volumes\[0\]: .\/Caddyfile does not exist.*app.dataFolders/, mounting("./Caddyfile:/etc/a")],
    [/volumes\[0\]: .\/settings does not exist/, mounting("./settings:/app/settings.json")],
    [/volumes\[0\]: is a folder that holds the compose file/, mounting(".:/app")],
    [/volumes\[0\]: is a folder that holds the compose file/, mounting("./a/../../:/app")],
    [/volumes\[0\]: .\/app.db is a database/, mounting("./app.db:/app.db")],
    [/env_file: .\/web.env does not exist/, withWeb({ env_file: "web.env" })],
    [/env_file\[0\]: must be a path from/, withWeb({ env_file: ["/etc/web.env"] })],
    [/secrets.a.file: .\/a does not exist/, withWeb({ secrets: ["a"] }, {}, { secrets: { a: { file: "a" } } })],
    [
      /env_file: .\/quote.env: line 2 opens a quote that is never closed. Close it.$/,
      withWeb({ env_file: "quote.env" }),
    ],
    [/env_file: .\/dollar.env: line 1 uses a variable that has no value/, withWeb({ env_file: "dollar.env" })],
    [/^app.compose: .\/.env: line 1 uses a variable/, withWeb({ environment: ["A=$USED"] })],
  ])("is refused with %s", (problem, compose) => {
    const found = refusals(compose, {
      "app.db": SQLITE,
      "quote.env": 'A=1\nB="hunter2',
      "dollar.env": "A=pa$hunter2",
      ".env": "FIRST=$hunter2\nUSED=$FIRST\nUNUSED=$x",
    });
    expect(found).toEqual(one(problem));
    expect(found.join()).not.toContain("hunter2");
  });

  it("has a limit of size and of count", () => {
    const many = (count: number) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`c/${n}`, ""]));
    const large = (size: number) => ({ "c/a": Buffer.alloc(size - 1), "c/b": "b" });
    for (const files of [many(MAX_FILES), large(MAX_FILES_BYTES)])
      expect(refusals(mounting("./c:/c"), files)).toEqual([]);
    for (const files of [many(MAX_FILES + 1), large(MAX_FILES_BYTES + 1)]) {
      expect(refusals(mounting("./c:/c"), files)).toEqual(
        one(/volumes\[0\]: goes over the limit of 250 files and 2 MB/),
      );
    }
  });
});

describe("a data folder", () => {
  it.each(["./data:/data", "./conf.d:/etc/conf.d", "./.cache:/root/.cache", "./a.org/:/srv/a.org", "./pg-16.2:/pg"])(
    "is what %s is, where it does not exist",
    (mount) => expect(read(mounting(mount), {})).toMatchObject({ keys: [], warnings: [] }),
  );

  it("gets a warning if nothing can ever write to it", () => {
    expect(read(mounting("./certs:/certs:ro"), {}).warnings).toEqual(one(/.\/certs does not exist/));
  });

  it.each([
    ["./data:/data", { "data/16/PG_VERSION": "16" }],
    ["./data:/data", { "data/store": SQLITE, "data/uploads/a.png": BINARY }],
    ["./data:/data", { "data/dump.rdb": BINARY }],
    ["./data:/var/lib/mysql", { "data/anything": "" }],
  ])("is what %s is with %j, also for a service that only reads it", (mount, files) => {
    const compose = withWeb({ volumes: ["./data:/backup:ro"] }, { db: { image: "a", volumes: [mount] } });
    expect(read(compose, files)).toMatchObject({
      keys: [],
      warnings: one(/.\/data holds data .*nothing in it travels/),
    });
  });

  it("is whatever app.dataFolders lists, and leaves the files around it and those mounted by themselves", () => {
    const compose = mounting("./site:/site", "./site/up:/up", "./site/up/a.conf:/a.conf", "./b.org:/b");
    const files = { "site/index": "", "site/up/a.conf": "", "site/up/b.png": "", "site/db/c": SQLITE };
    expect(read(compose, files, { dataFolders: ["site/up/", "./site/db", "b.org"] })).toMatchObject({
      keys: ["./site/index", "./site/up/a.conf"],
      warnings: [],
    });
    expect(refusals(mounting("./up:/up"), {}, { dataFolders: ["upp"] })).toEqual(one(/no service mounts .\/upp/));
  });

  it("is not a database that every service only reads", () => {
    expect(read(mounting("./geo:/geo:ro"), { "geo/cities.db": SQLITE }).keys).toEqual(["./geo/cities.db"]);
  });
});

describe("in a repository that is not trusted", () => {
  it("no path leads outside, and the refusal does not tell what is there", () => {
    for (const source of ["../there", "../absent", "./link/there", "./link/absent", "./.git"]) {
      const { root, home, compose } = project(mounting(`${source}:/a`), { "../there": "a", ".git/config": "" });
      symlinkSync(root, join(home, "link"));
      expect(problems({ app: { compose } }, { confineTo: home })).toEqual(one(/is not a file of this repository/));
    }
  });

  it("every file is told, and so is a folder that is not there yet", () => {
    const { home, compose } = project(withWeb({ image: "a:$T", volumes: ["./c:/c", "./d:/d"] }), {
      "c/a": "",
      ".env": "T=1",
    });
    const told = new Set<string>();
    parse({ app: { compose } }, { confineTo: home, onFile: (path) => told.add(relative(home, path)) });
    expect([...told].sort()).toEqual([".env", "c", "c/a", "compose.yaml", "d"]);
  });
});

it("follows a link inside a mounted folder, and refuses one that leads out or in a circle", () => {
  const linked = (target: string) => {
    const { home, compose } = project(mounting("./c:/c"), { "c/a": "a" });
    writeFileSync(join(home, "outside"), "");
    mkdirSync(join(home, "c/d"));
    symlinkSync(target, join(home, "c/d/link"));
    return { app: { compose } };
  };
  expect(parse(linked("../a")).app.files).toEqual({ "./c/a": "a", "./c/d/link": "a" });
  for (const target of ["../../outside", "..", ".", "gone"]) expect(problems(linked(target))).toEqual(one(/is a link/));
});

describe("over HTTP", () => {
  const compose = withWeb({ volumes: ["./a.bin:/a", "./data:/data"], env_file: "web.env" });
  const files = {
    "a.bin": { base64: "AP8=", executable: true },
    "web.env": "DB_PASSWORD=hunter2-hunter2\nHOST=postgres",
  };
  const send = (app: object, stored?: ReturnType<typeof parse>) =>
    readRemoteRequest({ ...MINIMAL, app }, {}, false, stored).spec;

  it("files come as content, are shown masked, and are kept by a PUT of what was shown", () => {
    const spec = send({ compose, files });
    const shown = maskSpec(spec);
    expect(shown.app.files).toEqual({
      "./a.bin": { base64: "[redacted]", executable: true },
      "./web.env": "[redacted]",
    });
    expect(send(shown.app, spec)).toEqual(spec);
    expect(secretsOf(spec)).toEqual(["hunter2-hunter2"]);
    expect(problemsOf(() => send(shown.app))).toEqual(Array(2).fill(expect.stringMatching(/holds \[redacted\]/)));
  });

  it("no file of the service's own is read", () => {
    expect(problemsOf(() => send({ compose: mounting("./package.json:/a") }))).toEqual(one(/is not in app.files/));
    expect(send({ compose: mounting("./docs:/a") }).app.files).toEqual({});
  });

  it.each([
    [/is not used by the compose file/, { "b.conf": "" }],
    [/must be a path from/, { "/etc/passwd": "" }],
    [/is given twice/, { "./a.bin": "" }],
    [/is not base64/, { "a.bin": { base64: "a!b" } }],
    [/must be the file's text/, { "a.bin": { text: "a", base64: "YQ==" } }],
    [/as a file, and as a folder/, { "a.bin/b": "" }],
    [/goes over the limit/, { "a.bin": "a".repeat(MAX_FILES_BYTES) }],
  ])("a file is refused with %s", (problem, more) => {
    expect(problemsOf(() => send({ compose, files: { ...files, ...more } }))).toEqual(one(problem));
  });
});

it.each([
  ["run.sh*", "#!/usr/bin/python3\r\n", true],
  ["run.sh", "#!/usr/bin/env bash\r\necho\r\n", true],
  ["run.sh", "#!/usr/bin/python3\r\n", false],
  ["run.sh*", "#!/bin/sh\nprintf '\r\n'\n", false],
])("knows whether Linux can run %s with %j", (name, text, isRefused) => {
  const attempt = () => read(mounting("./run.sh:/run.sh:ro"), { [name]: text });
  if (isRefused) expect(attempt).toThrow(/run.sh is a script with Windows line endings/);
  else expect(attempt().keys).toEqual(["./run.sh"]);
});

it("names a port that no container has, and a secret that looks like a variable", () => {
  const two = withWeb({ ports: ["3000:3000"] }, { worker: { image: "busybox" } });
  expect(refusals(two, {}, { port: 8080 })).toEqual(one(/^app.port: is 8080, but .* listen on 3000\./));
  expect(refusals(withWeb(), {}, { secretEnv: { DB: "${SHOP_DB}" } })).toEqual(one(/^app.secretEnv.DB: .*fromEnv/));
});
