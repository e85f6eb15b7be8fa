import * as fs from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { Secret } from "../../core/secret";
import { renderCaddyfile } from "../../host/caddyfile";
import { phasesOf, planPhase, type ServerPlan } from "../../host/phases";
import { describeStep, filesOf, manifestOf, renderInput, renderScript } from "../../host/render";
import type { Phase } from "../../host/steps";
import { ROLES } from "../../spec/roles";
import { CA, ed25519, wireguardKey } from "../spec/helpers";
import { CLOUDFLARE_TOKEN, EXISTING, planOf, SECRETS, TENANT_KEY } from "./plans";

const phasesFor = (plan: ServerPlan) => phasesOf(plan.server).map((name) => planPhase(name, plan));

/** What each Command's triggers hold. Nothing runs `ready` again, whatever its script says. */
const triggersOf = (plan: ServerPlan) => phasesFor(plan).map((phase) => manifestOf(phase, "k"));
const differing = (plan: ServerPlan, old: object[], now: object[]) =>
  phasesOf(plan.server).filter((name, index) => name !== "ready" && !isDeepStrictEqual(old[index], now[index]));
const rerun = (before: ServerPlan, after: ServerPlan) => differing(after, triggersOf(before), triggersOf(after));

describe("a release reruns the phases whose shell code it changes", () => {
  /** The triggers under a release in which one file of host/shell has another line. */
  async function triggersWith(file: string, line: string) {
    vi.resetModules();
    vi.doMock("node:fs", () => ({
      ...fs,
      readFileSync: (path: string, encoding: "utf8") =>
        fs.readFileSync(path, encoding) + (path.endsWith(`/shell/${file}.sh`) ? line : ""),
    }));
    onTestFinished(() => vi.doUnmock("node:fs"));
    const [render, phases, plans] = [
      await import("../../host/render.js"),
      await import("../../host/phases/index.js"),
      await import("./plans.js"),
    ];
    const plan = plans.planOf();
    return phasesOf(plan.server).map((name) => render.manifestOf(phases.planPhase(name, plan), "k"));
  }

  it.for([
    ["sshd", "fixed=1", ["hardening"]],
    ["compose", "fixed=1", ["services"]],
    ["https", "fixed=1", ["tls", "healthcheck"]],
    ["ufw-rules", "fixed=1", ["hardening", "services"]],
    // Never `system`, whose upgrade of every package would restart the services.
    ["apt", "fixed=1", ["packages"]],
    ["runner", "fixed=1", ["packages", "hardening", "services", "tls", "healthcheck"]],
    ["backup-copy", "fixed=1", []],
    ["runner", "# A comment.", []],
  ] as const)("%s.sh gains %j: %j", async ([file, line, expected]) => {
    expect(differing(planOf(), triggersOf(planOf()), await triggersWith(file, line))).toEqual(expected);
  });

  it("and keeps the triggers of `system` as release 0.1.0 stored them", () => {
    expect(manifestOf(planPhase("system", planOf()), "k")).toEqual({
      "apt-get update": "update_lists",
      "mend dpkg": "mend_dpkg",
      "apt-get dist-upgrade": "upgrade_system",
      "apt-get autoremove": "remove_unused",
      "reboot due": "report_reboot",
    });
  });
});

describe.for([{}, { ssh: EXISTING }])("an edit reruns only the phases that use it: %o", (server) => {
  const edited = (keys: object, own = {}) => planOf({ servers: [{ ...server, ...own }], ...keys }, "all-in-one");

  it.for([
    [{ app: { env: { A: "1" } } }, ["services"]],
    [{ sshPort: 2222 }, ["hardening"]],
    [{ authorizedKey: ed25519("another") }, ["hardening"]],
    [{ wallClockCapSeconds: 900 }, []],
    [{ vpn: { peers: [{ name: "laptop", publicKey: wireguardKey("laptop") }] } }, ["services"]],
    [{ tls: { cloudflareToken: CLOUDFLARE_TOKEN } }, ["tls"]],
    [{ servers: [server, { role: "app" }] }, []],
  ] as const)("%j", ([keys, expected]) => {
    expect(rerun(edited({}), edited(keys))).toEqual(expected);
  });

  it("openPorts, and the other servers of a database", () => {
    expect(rerun(edited({}), edited({}, { openPorts: ["1337"] }))).toEqual(["hardening"]);
    const database = edited({}, { cloudInit: { firewall: "db" } });
    expect(rerun(database, { ...database, siblings: ["192.0.2.9"] })).toEqual(["services"]);
    expect(rerun(edited({}), { ...edited({}), siblings: ["192.0.2.9"] })).toEqual([]);
  });
});

it.for([
  ["vpn", ["wireguard"]],
  ["registry", ["docker", "registry_v2"]],
  ["edge", ["docker", "registry_v2", "wireguard"]],
  ["all-in-one", ["docker", "app_https", "app_tls", "registry_v2", "wireguard"]],
  ["app", ["docker", "app_https", "app_tls"]],
] as const)("the %s role is probed by %j", ([role, probes]) => {
  expect(planPhase("healthcheck", planOf({ servers: [{ role }] })).steps.map(({ id }) => id)).toEqual(probes);
});

describe("secrets", () => {
  const keys = { app: { secretEnv: { KEY: "own-secret-value" } }, tls: { cloudflareToken: CLOUDFLARE_TOKEN } };
  const values = [...Object.values(SECRETS).map((secret) => secret.reveal()), "own-secret-value", CLOUDFLARE_TOKEN];

  it.for(ROLES)("are in no script, command or manifest of the %s role, whose step ids are unique", (role) => {
    for (const phase of phasesFor(planOf({ ...keys, servers: [{ role }, { role: "app", label: "web" }] }))) {
      const plainFiles = filesOf(phase).map(({ content }) => String(content));
      const shown = [renderScript(phase, "apply"), phase.steps.map(describeStep), manifestOf(phase, "k"), plainFiles];
      expect(values.filter((value) => JSON.stringify(shown).includes(value))).toEqual([]);
      expect(Object.keys(manifestOf(phase, "k"))).toHaveLength(phase.steps.length);
    }
  });

  it("reach only the servers that use them", () => {
    const sent = (role: string) =>
      phasesFor(planOf({ ...keys, servers: [{ role }, { role: "app", label: "web" }] })).flatMap((p) => p.secrets);
    expect(sent("vpn")).toEqual([]);
    expect(new Set(sent("registry").map((secret) => secret.reveal()))).toEqual(new Set([values[1]]));
  });

  it("change the manifest of the steps that hold them, and of no other", () => {
    const manifest = (registryPassword: Secret) =>
      manifestOf(planPhase("services", planOf({}, undefined, { secrets: { ...SECRETS, registryPassword } })), "k");
    const [before, after] = [manifest(new Secret("first password")), manifest(new Secret("second password"))];
    expect(Object.keys(after).filter((id) => before[id] !== after[id])).toEqual([
      "file /opt/forge/registry/auth/htpasswd",
      "file /opt/forge/app/docker-compose.override.yml",
      "file /opt/forge/app/.env",
    ]);
  });

  it("include no sudo password that would spill into the script", () => {
    const options = { mode: "apply", sudoPassword: new Secret("a\nb") } as const;
    expect(() => renderInput(planPhase("ready", planOf()), options)).toThrow("ssh.password");
  });
});

it("keeps the tenant's key among the operator's", () => {
  expect(renderScript(planPhase("hardening", planOf({ authorizedKey: ed25519("x") })), "apply")).toContain(TENANT_KEY);
});

it("upgrades a server that exists only when asked", () => {
  const steps = (upgrade: boolean) =>
    planPhase("system", planOf({ servers: [{ ssh: { ...EXISTING, upgrade } }] })).steps.map(({ id }) => id);
  expect(steps(true).filter((id) => !steps(false).includes(id))).toEqual([
    "apt-get dist-upgrade",
    "apt-get autoremove",
  ]);
});

describe("the app's images", () => {
  const REGISTRY = "registry.acme-training.ctfhive.us";
  const plan = (services: object, keys = {}) =>
    planOf({
      app: {
        compose: { services: { web: { image: "web", ports: ["8000:80"] }, ...services } },
        env: { TAG: "2" },
        secretEnv: { HIDDEN: "a-hidden-value" },
      },
      ...keys,
    });
  const argumentsOf = (phase: Phase, routine: string) =>
    phase.steps.flatMap((call) => (call.routine === routine ? [call.args] : []));

  it.each([
    ["$REGISTRY_HOST/job:$TAG-slim", "job:2-slim"],
    ["${REGISTRY_HOST}/job:${TAG}-slim", "job:2-slim"],
    ["${REGISTRY_HOST:-localhost}/job:${OTHER:-3}", "job:3"],
    ["${REGISTRY_HOST:?}/job:${TAG?set it}", "job:2"],
    ["$REGISTRY_HOST/${REGISTRY_USER}/job", `${planOf().spec.registryUser}/job`],
  ])("%s is pulled from the tenant's registry as %s", (image, pulled) => {
    const pulls = argumentsOf(planPhase("services", plan({ job: { image } })), "ensure_image");
    expect(pulls.map(([name]) => name)).toEqual([`${REGISTRY}/${pulled}`]);
  });

  it("get a head start on a new server if they are public and Compose would pull them as they are", () => {
    const services = {
      db: { image: "postgres:$TAG" },
      own: { image: "$REGISTRY_HOST/own" },
      hidden: { image: "tool:$HIDDEN" },
      rare: { image: "rare", profiles: ["debug"] },
      foreign: { image: "foreign", platform: "linux/arm64" },
    };
    expect(argumentsOf(planPhase("ready", plan(services)), "start_pulls")).toEqual([
      ["distribution/distribution:3", "web", "postgres:2"],
    ]);
    expect(argumentsOf(planPhase("ready", plan(services, { servers: [{ ssh: EXISTING }] })), "start_pulls")).toEqual(
      [],
    );
  });
});

describe("the Caddyfile", () => {
  const caddyfile = (keys: object, label?: string) => {
    const { spec, server } = planOf(keys, label);
    return renderCaddyfile(spec, server);
  };
  const sites = (text: string) => text.match(/^\S+(?= \{$)/gm);

  it("routes what the server runs, and the wildcard only where the app's name is", () => {
    const keys = { tls: { cloudflareToken: CLOUDFLARE_TOKEN }, servers: [{ role: "registry" }, { role: "app" }] };
    expect(sites(caddyfile(keys, "registry"))).toEqual(["registry.acme-training.ctfhive.us"]);
    expect(sites(caddyfile(keys, "app"))).toEqual(["acme-training.ctfhive.us", "*.acme-training.ctfhive.us"]);
    expect(caddyfile(keys, "app")).not.toContain(CLOUDFLARE_TOKEN);
  });

  it("serves both services of a second all-in-one under its one name", () => {
    expect(caddyfile({ servers: [{ label: "a" }, { label: "b" }] }, "b")).toMatch(
      /^b\.acme-training\.ctfhive\.us \{$[^]*\thandle \/v2\/\* \{$[^]*:5000\n\t\}\n\thandle \{$[^]*:8000 \{$[^]*\n\t\t\}\n\t\}\n\}/m,
    );
  });

  it("keeps an address from being read as Caddy's syntax", () => {
    const { spec, server } = planOf({ tls: { trustedCa: CA } });
    expect(renderCaddyfile({ ...spec, adminEmail: 'a"\n{$HOME}@b.org' }, server)).toContain(
      '\temail "a%22%0A%7B$HOME%7D@b.org"\n',
    );
  });
});
