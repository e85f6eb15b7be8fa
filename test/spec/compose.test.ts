import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { publishesApp } from "../../host/app/compose";
import { appCompose } from "../../host/app/definition";
import { parseEnvFile } from "../../spec/compose/env-file";
import { expand } from "../../spec/compose/interpolation";
import { composeObjections } from "../../spec/compose/objections";
import { noticesOf } from "../../spec/notices";
import { ON_DEBIAN_12, WEB, withWeb } from "./compose-projects";
import { parse, problems, SEEDED } from "./helpers";

const db = { image: "postgres" };
const one = (pattern: RegExp) => [expect.stringMatching(pattern)];

describe("the web service", () => {
  const SITE = "127.0.0.1:8000:3000";
  it.each([
    ["nothing", {}, { service: "web", port: 3000 }, [SITE]],
    ["80 and 443", { ports: ["80:3000", "443:3443", "443:3443/udp"] }, { service: "web", port: 3000 }, [SITE]],
    ["another port too", { ports: ["2222:22", "3000:3000"] }, { service: "web", port: 3000 }, ["2222:22", SITE]],
    ["one port", { ports: ["80:3000"] }, {}, [SITE]],
    ["one port, on any host port", { ports: [3000] }, {}, [SITE]],
    ["one port, in the long syntax", { ports: [{ target: 3000, published: "8080" }] }, {}, [SITE]],
    ["one port, by variables", { ports: ["${A:-81}:${B}"] }, { env: { B: "3000" } }, [SITE]],
    ["one TCP port", { ports: ["53:53/udp", "81:3000"] }, {}, ["53:53/udp", SITE]],
    ["the port that is named", { ports: ["81:3000", "82:82"] }, { port: 3000 }, [SITE, "82:82"]],
    ["nothing, and exposes one", { expose: [3000] }, { service: "web" }, [SITE]],
    ["8000 and more", { ports: ["8000:3000", "81:3000"] }, {}, [SITE, "81:3000"]],
  ])("may publish %s", (_, keys, app, ports) => {
    const compose = { services: { db, web: { image: "nginx", ...keys } } };
    const spec = parse({ app: { compose, ...app } });
    const { services } = appCompose(spec.app);
    expect(services.web?.ports).toEqual(ports);
    expect(Object.keys(services).filter((name) => publishesApp(services[name]!))).toEqual(["web"]);
    expect(spec.app.compose).toEqual(compose);
  });

  it("gets the same containers when the spec starts to name what the file published on 8000", () => {
    const compose = withWeb({ ports: ["81:81", "8000:80"] });
    const [before, after] = [{}, { service: "web", port: 80 }].map((app) => parse({ app: { compose, ...app } }).app);
    expect(JSON.stringify(appCompose(after!))).toBe(JSON.stringify(appCompose(before!)));
  });

  it.each([
    [/^app.service: is required.*The services are: web, db/, { web: { image: "a" }, db }, {}],
    [/^app.service: is required/, { web: { image: "a", ports: ["80:80"] }, db: { ...db, ports: ["1:1"] } }, {}],
    [/^app.service: .*Did you mean "web"/, { web: WEB }, { service: "wep" }],
    [/^app.port: is required.*it has 80, 443/, { web: { image: "a", ports: ["80:80", "443:443"] } }, {}],
    [/^app.port: is required.*db answers plain HTTP/, { web: { image: "a" }, db: { ...db, ports: [5432] } }, {}],
    [/^app.port: is required.*publishes none/, { web: { image: "a" } }, { service: "web" }],
    [/db.ports\[0\]: host port 8000 is where/, { web: { image: "a" }, db: WEB }, { service: "web", port: 1 }],
    [/web.profiles: keeps the service from starting/, { web: { ...WEB, profiles: ["a"] } }, {}],
    [/web.deploy.replicas: must be 1/, { web: { ...WEB, deploy: { replicas: 2 } } }, {}],
    [/web.network_mode: lets no port/, { web: { image: "a", network_mode: "host" } }, { port: 80 }],
  ])("is refused with %s", (problem, services, app) => {
    expect(problems({ app: { compose: { services }, ...app } })).toEqual(one(problem));
  });
});

describe("build", () => {
  it("is ignored beside image", () => {
    const compose = withWeb({ build: { context: "./gone", args: { A: "$UNSET" } }, pull_policy: "build" });
    const { web } = appCompose(parse({ app: { compose }, ...ON_DEBIAN_12 }).app).services;
    expect(Object.keys(web!)).toEqual(["image", "ports", "restart", "logging"]);
  });

  it("is refused alone, with the way to go", () => {
    expect(problems({ app: { compose: withWeb({}, { job: { build: "." } }) } })).toEqual(
      one(/^app.compose.services.job.build: .*Add image: .*docker compose build --push/),
    );
  });
});

describe("what Compose would refuse or misread", () => {
  const withJob = (keys: object, top = {}) => withWeb({}, { job: { image: "a", ...keys } }, top);

  it.each([
    [/job.enviroment: is not a key .*Did you mean "environment"/, { enviroment: {} }],
    [/job.environment: has no value, and must be a list, or a mapping/, { environment: null }],
    [/job.environment\[0\]: must be text.*quotes/, { environment: [{ A: "b" }] }],
    [/job.volumes: must be a list/, { volumes: "/a" }],
    [/job.user: must be text. Put it in quotes/, { user: 1000 }],
    [/job.depends_on.web.condition: must be one of: service_started/, { depends_on: { web: { condition: "up" } } }],
    [/job.depends_on.web.condition: is required/, { depends_on: { web: {} } }],
    [/job.depends_on\[1\]: repeats item \[0\]/, { depends_on: ["web", "web"] }],
    [/job.oom_score_adj: must be at most 1000/, { oom_score_adj: 1001 }],
    [/job.healthcheck.interval: must be a time/, { healthcheck: { interval: "30" } }],
    [/job.healthcheck.test: must start with CMD/, { healthcheck: { test: ["curl", "x"] } }],
    [/job.healthcheck.retries: must be a whole number, and not below/, { healthcheck: { retries: -1 } }],
    [/job.security_opt: is empty/, { security_opt: [] }],
    [/job.devices\[0\].target: is required/, { devices: [{ source: "/dev/a" }] }],
    [/job.mem_limit: must be a size/, { mem_limit: "lots" }],
    [/job.mem_limit: differs from deploy/, { mem_limit: "1g", deploy: { resources: { limits: { cpus: "1" } } } }],
    [/job.read_only: must be true or false/, { read_only: "maybe" }],
    [/job.restart: must be one of/, { restart: "unless_stopped" }],
    [/job.image: must be a container image/, { image: "app:${TAG:-}" }],
    [/job.command: has a quote that is never closed/, { command: "sh -c 'a" }],
    [/job.command: .*no shell reads it/, { command: "migrate && serve" }],
    [/job.ports\[0\]: must be \[ADDRESS/, { ports: ["70000:80"] }],
    [/job.volumes\[0\]: "uploads" is not under the file's top-level volumes/, { volumes: ["uploads:/u"] }],
    [/job.volumes\[0\]: needs a path in the container/, { volumes: ["/a:b"] }],
    [/job.volumes\[0\]: ends in an option/, { volumes: ["/a:/b:readonly"] }],
    [/job.networks\[0\]: "back" is not under/, { networks: ["back"] }],
    [/job.secrets\[0\]: "key" is not under/, { secrets: ["key"] }],
    [/job.depends_on\[0\]: there is no service "wep". Did you mean "web"/, { depends_on: ["wep"] }],
    [/job.links\[0\]: closes a circle: job needs job/, { links: ["job:alias"] }],
    [/job.network_mode: cannot be given with networks/, { network_mode: "none", networks: ["default"] }],
    [/job.environment.A: uses the variable DB_PASSWORD, which has no value/, { environment: { A: "${DB_PASSWORD}" } }],
    [/job.environment.A: uses the variable B,/, { environment: { A: "${UNSET:-$B}" } }],
    [/job.environment.A: needs a value for the variable B/, { environment: { A: "${B:?say so}" } }],
    [/job.environment.A: has a "\$\{" that is no variable/, { environment: { A: "${B" } }],
    [/job.ports\[0\]: host port 5000 is the registry's/, { ports: ["127.0.0.1:5000:1"] }],
    [/job.ports\[0\]: host port 51820 is the VPN's/, { ports: ["51800-51900:51800-51900/udp"] }],
    [/job.ports\[0\]: host port 22 is the tenant's sshPort/, { ports: ["22:22"] }],
    [/job.ports\[1\]: takes a host port that job publishes too/, { ports: ["81:1", "81:2"] }],
    [/job.ports\[0\]: is one host port for several containers/, { ports: ["81:1"], scale: 2 }],
  ])("is refused with %s", (problem, keys) => {
    expect(problems({ app: { compose: withJob(keys) } })).toEqual(one(problem));
  });

  it.each([
    [/^app.compose.volume: .*Did you mean "volumes"/, withJob({}, { volume: {} })],
    [
      /volumes.a.driver: cannot be set for an external/,
      withJob({}, { volumes: { a: { external: true, driver: "b" } } }),
    ],
    [/job.secrets\[0\]: is external/, withJob({ secrets: ["a"] }, { secrets: { a: { external: true } } })],
    [/secrets.a: needs exactly one of/, withJob({}, { secrets: { a: {} } })],
    [/web.depends_on\[0\]: db has profiles/, withWeb({ depends_on: ["db"] }, { db: { ...db, profiles: ["a"] } })],
    [/web.networks: are all internal/, withWeb({ networks: ["a"] }, {}, { networks: { a: { internal: true } } })],
    [/^app.compose: has a key named toString/, withJob({ image: { toString: 1 } })],
    [/more than 1000 services, ports, or items/, withJob({ dns: Array.from({ length: 1001 }, String) })],
  ])("is refused with %s", (problem, compose) => {
    expect(problems({ app: { compose } })).toEqual(one(problem));
  });

  it("takes variables that have a value or a default, and never repeats a value", () => {
    const environment = ["A=$ENV ${SECRET} ${SITE_URL} ${NO:-} ${NO-x} $$NO 5$", "LISTED"];
    const app = { env: { ENV: "" }, secretEnv: { SECRET: "hunter2-hunter2" } };
    expect(problems({ app: { ...app, compose: withWeb({ environment }) } })).toEqual([]);
    const found = problems({ app: { ...app, compose: withWeb({ mem_limit: "$SECRET", pull_policy: "$SECRET" }) } });
    expect(found).toHaveLength(2);
    expect(found.join()).not.toContain("hunter2");
  });

  it("refuses a variable that Compose is not given, even with a default", () => {
    const app = { env: { DOCKER_TAG: "2" }, compose: withWeb({ image: "a:${DOCKER_TAG:-1}" }) };
    expect(problems({ app })).toEqual(one(/DOCKER_TAG, whose name would configure Compose/));
  });

  it("goes by the role: an app server has neither the registry's port nor its variables", () => {
    const servers = [{ role: "app" }];
    expect(problems({ servers, app: { compose: withJob({ ports: ["5000:1", "51820:1/udp"] }) } })).toEqual([]);
    expect(problems({ servers, app: { compose: withJob({ image: "$REGISTRY_HOST/a" }) } })).toEqual(one(/no registry/));
  });

  it("warns of each published port that the firewall keeps closed", () => {
    const compose = withJob({ ports: ["1337:1", "1338:1", "1337:1/udp", "127.0.0.1:1339:1", 9] });
    const notices = noticesOf(parse({ servers: [{ openPorts: [1337] }], app: { compose } }));
    expect(notices.filter((notice) => notice.includes("firewall"))).toEqual([
      expect.stringMatching(/job.ports\[1\]: the firewall keeps 1338\/tcp closed.*openPorts of all-in-one/),
      expect.stringMatching(/job.ports\[2\]: the firewall keeps 1337\/udp closed/),
      expect.stringMatching(/job.ports\[4\]: Docker picks/),
    ]);
  });

  it.each([
    [/healthcheck.start_interval: is not a key that v1 has/, { healthcheck: { start_interval: "2s" } }],
    [/healthcheck.disable: turns the check off/, { healthcheck: { disable: false } }],
    [/depends_on.web.restart: /, { depends_on: { web: { condition: "service_started", restart: true } } }],
    [/pull_policy: must be one of: always, never, if_not_present/, { pull_policy: "missing" }],
    [/init: must be true or false/, { init: "${INIT:-true}" }],
    [/environment\[1\]: repeats/, { environment: ["A=1", "A=1"] }],
    [/environment.A: has a "\$" that starts no variable/, { environment: { A: "^a$" } }],
    [/environment.A: has a "\$" inside a default/, { environment: { A: "${B:-${TIER}}" } }],
    [/environment.A: uses \$\{NAME:\+/, { environment: { A: "${B:+c}" } }],
    [/extra_hosts\[0\]: must have ":"/, { extra_hosts: ["db=10.0.0.1"] }],
    [/volumes\[1\]: has the same path/, { volumes: ["/a:/c", "/b:/c/"] }],
    [/ports\[0\].host_ip: /, { ports: [{ target: 1, published: "81", host_ip: "127.0.0.1" }] }],
  ])("is refused on Debian 12 alone with %s", (problem, keys) => {
    const app = { compose: withJob(keys) };
    expect(problems({ app })).toEqual([]);
    expect(problems({ app, ...ON_DEBIAN_12 })).toEqual(one(problem));
    expect(problems({ app, servers: [{ cloud: "hetzner", image: "debian-12" }] })).toEqual(one(/runs Debian 12/));
  });

  it("is a warning where the spec does not tell the server's system", () => {
    const app = { compose: withJob({ pull_policy: "missing" }) };
    const of = (server: object) => noticesOf(parse({ app, servers: [server] })).filter((each) => each.includes("v1"));
    expect(of({ ssh: { host: "192.0.2.1", password: "x" } })).toEqual(one(/runs Debian 12.*job.pull_policy/));
    expect(of({})).toEqual([]);
  });

  it("takes on Debian 12 what v1 converts, or never sees", () => {
    const web = {
      ports: [{ target: 80, host_ip: "::1" }],
      tty: "yes",
      labels: { a: true },
      healthcheck: { retries: "3" },
    };
    expect(problems({ app: { compose: withWeb(web, {}, { name: "mine", version: 3 }) }, ...ON_DEBIAN_12 })).toEqual([]);
  });

  it("is not looked for in a spec that is only applied again", () => {
    const app = { compose: withWeb({ environment: ["A=$UNSET"], volumes: ["./gone.conf:/a", "b:/b"], what: 1 }) };
    expect(problems({ app }).length).toBeGreaterThan(2);
    expect(parse({ app }, { accepted: true }).app).toEqual({ ...app, env: {}, secretEnv: {}, healthPath: "/" });
  });

  it("is reported, and never thrown, whatever a key holds", () => {
    const keys = ["ports", "volumes", "env_file", "depends_on", "networks", "secrets", "configs", "deploy", "image"];
    const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.array(fc.jsonValue({ maxDepth: 1 })));
    const some = fc.dictionary(fc.constantFrom(...keys), value, { maxKeys: 2 });
    fc.assert(
      fc.property(some, some, (service, top) => {
        const found = problems({ app: { compose: withWeb(service, {}, top) }, ...ON_DEBIAN_12 });
        expect(found.filter((problem) => !/^app\.\S.*: .*[.)?]$/s.test(problem))).toEqual([]);
      }),
      { ...SEEDED, numRuns: 500 },
    );
  });
});

describe("variables", () => {
  const lookup = (name: string) => ({ SET: "v", EMPTY: "" })[name];

  it.each([
    ["$SET ${SET} $$SET $ $1", "v v $SET $ $1"],
    ["${EMPTY:-a}|${EMPTY-a}|${NO-a}|${NO:-${SET}b}", "a||a|vb"],
    ["${SET:+a}|${EMPTY:+a}|${EMPTY+a}|${NO+a}", "a||a|"],
    ['${NO:-{"a":{}}}!', '{"a":{}}!'],
  ])("in %s come to %s", (template, text) => {
    expect(expand(template, lookup)).toEqual({ text, unset: [], required: [], isMalformed: false });
  });

  it("are read from an env file as Compose v2 reads them", () => {
    const lines = [
      "# comment",
      "export A = plain text # comment",
      "B=a#b",
      `C='$SET \\n it\\'s' # comment`,
      `D="$SET \\$SET \\"q\\" \\\\ \\n2`,
      `3"`,
      "E: ${A}/$$",
      "F=",
      "SET",
      "NO",
    ];
    const { entries, fault } = parseEnvFile(lines.join("\n"), lookup);
    expect(fault).toBeUndefined();
    expect(Object.fromEntries([...entries].map(([name, { value }]) => [name, value]))).toEqual({
      A: "plain text",
      B: "a#b",
      C: "$SET \\n it's",
      D: 'v $SET "q" \\ \n2\n3',
      E: "plain text/$",
      F: "",
      SET: "v",
    });
  });

  it("cannot be made to fill the memory", () => {
    const doubling = Array.from({ length: 60 }, (_, n) => `V${n + 1}=$V${n}$V${n}`);
    expect(parseEnvFile(["V0=x", ...doubling].join("\n"), lookup).entries.get("V60")?.fault).toMatch(/over the limit/);
  });
});

describe("an edit that no server could apply", () => {
  const withVolume = (settings: object | null, more = {}, key = "data") =>
    parse({ app: { compose: withWeb({ volumes: [`${key}:/data`] }, {}, { volumes: { [key]: settings } }) }, ...more });
  const paths = (...specs: Parameters<typeof composeObjections>) => composeObjections(...specs).map(({ path }) => path);
  const tmpfs = { driver_opts: { type: "tmpfs", device: "tmpfs" } };

  it.each([
    ["driver", { driver: "nfs" }],
    ["driver_opts", tmpfs],
    ["labels", { labels: ["a=b"] }],
    ["driver", { name: "forge-app_data", driver: "nfs" }],
  ])("is another %s for a volume that exists", (key, settings) => {
    expect(paths(withVolume(null), withVolume(settings))).toEqual([`app.compose.volumes.data.${key}`]);
    expect(paths(parse(), withVolume(settings))).toEqual([`app.compose.volumes.data.${key}`]);
  });

  it("is not another spelling, another volume, or a volume on a new disk", () => {
    expect(paths(withVolume({ labels: ["a=b=c"] }), withVolume({ driver: "local", labels: { a: "b=c" } }))).toEqual([]);
    expect(paths(withVolume(null), withVolume(tmpfs, {}, "data2"))).toEqual([]);
    expect(paths(withVolume(null), withVolume({ ...tmpfs, name: "other" }))).toEqual([]);
    expect(paths(withVolume(null), withVolume(tmpfs, { servers: [{ region: "eu-west" }] }))).toEqual([]);
    expect(paths(undefined, withVolume(tmpfs))).toEqual([]);
  });

  it("is an external volume on a server that is yet to be made", () => {
    expect(paths(undefined, withVolume({ external: true }))).toEqual(["app.compose.volumes.data"]);
    expect(paths(parse(), withVolume({ external: true }))).toEqual([]);
  });

  it("is what v1 refuses, where the server kept Debian 12 as its default", () => {
    const old = (keys: object) => parse({ app: { compose: withWeb(keys) }, ...ON_DEBIAN_12 }, { accepted: true });
    expect(paths(old({}), old({ pull_policy: "missing" }))).toEqual(["app.compose.services.web.pull_policy"]);
    const misread = { environment: ["A=${B:-$TIER}"] };
    expect(paths(old(misread), old({ ...misread, image: "nginx:2" }))).toEqual([]);
  });

  it("is a first file in a folder outside the app's own, which holds data on the server", () => {
    const spec = (files: object) => parse({ app: { compose: withWeb({ volumes: ["../data:/data"] }), files } });
    expect(paths(spec({}), spec({ "../data/a": "" }))).toEqual(["app.compose.services.web.volumes[0]"]);
    expect(paths(spec({ "../data/b": "" }), spec({ "../data/a": "" }))).toEqual([]);
  });
});
