import { describe, expect, it } from "vitest";
import { parse, problems, write } from "./helpers";

const web = { image: "nginx", ports: ["8000:80"] };
const compose = (services: object, more = {}) => ({ compose: { services, ...more } });

describe("app", () => {
  it("keeps variables' names and values as they are", () => {
    const env = { snake_case: " a\r\n'$b' ", snakeCase: "", constructor: "c" };
    expect(parse({ app: { env, secret_env: { N: 7, B: false } } }).app).toEqual({
      env,
      secretEnv: { N: "7", B: "false" },
      healthPath: "/",
    });
  });

  it.each(["nginx", "ctfd/ctfd:3.8.0", "registry.acme.test:5000/a/b_c:V1", `a@sha256:${"0".repeat(64)}`])(
    "takes the image %s",
    (image) => {
      expect(parse({ app: { image, port: "80" } }).app).toMatchObject({ image, port: 80 });
    },
  );

  it("reads a compose file with anchors and merge keys, as Compose would", () => {
    write(
      "compose.yaml",
      `version: 3.8
x-common: &common { image: base, restart: no, read_only: True }
services:
  web:
    <<: *common
    image: web
    ports: [8000:80, 2222:22]
    environment: { DEBUG: true, VERSION: 1.10, FROM_ENV: }
    secrets: [{ source: s, mode: 0440 }]
  db: *common
secrets: { s: { file: /srv/s } }
`,
    );
    const common = { image: "base", restart: "no", read_only: true };
    expect(parse({ app: { compose: "compose.yaml" } }).app.compose).toEqual({
      version: "3.8",
      "x-common": common,
      services: {
        web: {
          ...common,
          image: "web",
          ports: ["8000:80", "2222:22"],
          environment: { DEBUG: "true", VERSION: "1.10", FROM_ENV: null },
          secrets: [{ source: "s", mode: 0o440 }],
        },
        db: common,
      },
      secrets: { s: { file: "/srv/s" } },
    });
  });

  it.each(["127.0.0.1:8000:80", "[::1]:8000:80/tcp", { published: "8000", target: 80 }])(
    "finds port 8000 in %j",
    (port) => {
      expect(problems({ app: compose({ web: { ...web, ports: [port] } }) })).toEqual([]);
    },
  );

  it.each([
    [/^app.port: is required/, { image: "nginx" }],
    [/^app.port: .*Set image/, { port: 80 }],
    [/^app.image: cannot be given with compose/, { image: "nginx", ...compose({ web }) }],
    [/^app.image: must be a container image/, { image: "nginx; ls", port: 80 }],
    [/^app.healthPath: /, { healthPath: "health" }],
    [/^app.healthPath: /, { healthPath: "/a b" }],
    [/^app.env: must be a mapping/, { env: ["A=b"] }],
    [/^app.env.A-B: is not a variable name/, { env: { "A-B": "" } }],
    [/^app.env.A: holds a NUL/, { env: { A: "\0" } }],
    [/^app.env.A: has no value/, { env: { A: null } }],
    [/^app.env.A: must be text/, { env: { A: { b: 1 } } }],
    [/^app.env.A: is over the limit/, { env: { A: "x".repeat(128_001) } }],
    [/^app.secretEnv.SERVER_SECRET: .*Set serverSecret/, { secretEnv: { SERVER_SECRET: "x" } }],
    [/^app.env.PRESET_CONFIGS: .*for CTFd/, { env: { PRESET_CONFIGS: "{}" } }],
    [/^app.secretEnv.A: is also set as app.env.A/, { env: { A: "1" }, secretEnv: { A: "2" } }],
    [/^app.compose.services: is required/, { compose: { web } }],
    [/^app.compose.services.db.image: is required/, compose({ web, db: null })],
    [/^app.service: belongs to a compose file/, { image: "nginx", port: 80, service: "web" }],
    [/web.extends: /, compose({ web: { ...web, extends: "base" } })],
    [/compose.include: /, compose({ web }, { include: ["more.yaml"] })],
    [/web and two each publish/, compose({ web, two: web })],
    [/proxy.ports\[0\]: host port 443 is Caddy's/, compose({ web, proxy: { image: "a", ports: ["443:443"] } })],
    [/^app.compose: .*bad.yaml: line 2, column/, { compose: write("bad.yaml", "services:\n\tweb: {}\n") }],
  ])("is refused with %s", (problem, app) => {
    expect(problems({ app })).toEqual([expect.stringMatching(problem)]);
  });

  it("needs a server to run on", () => {
    expect(problems({ servers: [{ role: "edge" }], app: { image: "a", port: 80 } })).toEqual([
      expect.stringMatching(/^app: needs a server/),
    ]);
  });
});
