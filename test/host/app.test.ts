import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { Secret } from "../../core/secret";
import { lastingServices, withDefaults } from "../../host/app/compose";
import { envFile, interpolated, overrideFile } from "../../host/app/environment";
import { planPhase } from "../../host/phases";
import { filesOf } from "../../host/render";
import { SEEDED } from "../spec/helpers";
import { planOf, SECRETS } from "./plans";

const composeOf = (services: object) => withDefaults({ services });

it.for([
  ["8000:80", "127.0.0.1:8000:80"],
  ["0.0.0.0:8000:80/tcp", "127.0.0.1:8000:80/tcp"],
  ["[::]:8000:80", "127.0.0.1:8000:80"],
  [{ target: 80, published: 8000 }, "127.0.0.1:8000:80/tcp"],
  [" 8000:80 ", "127.0.0.1:8000:80"],
  ["18000:80", "18000:80"],
  ["1337:8000", "1337:8000"],
])("publishes %j as %j", ([given, published]) => {
  expect(composeOf({ web: { ports: [given] } }).services.web!.ports).toEqual([published]);
});

it("restarts services and bounds their logs, unless they say otherwise or are awaited jobs", () => {
  const compose = composeOf({
    worker: {},
    web: { ports: ["8000:80"], depends_on: { migrate: { condition: "service_completed_successfully" } } },
    migrate: {},
    own: { restart: "on-failure", logging: { driver: "none" } },
    debug: { profiles: ["debug"] },
  });
  expect(compose.services).toMatchObject({
    web: { restart: "unless-stopped", logging: { options: { "max-size": "10m" } } },
    worker: { restart: "on-failure" },
    migrate: { restart: "no" },
    own: { restart: "on-failure", logging: { driver: "none" } },
  });
  expect(lastingServices(compose)).toEqual(["worker", "web", "own"]);
});

it("hands over any value with only its dollars doubled", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary" }), fc.constantFrom("$", "${A}", "$$", "\u0085"), (text, special) => {
      const value = text + special;
      const override = overrideFile(composeOf({ web: { ports: ["8000:80"] } }), {}, { KEY: new Secret(value) });
      const carried: string = parse(override.reveal(), { version: "1.1" }).services.web.environment.KEY;
      expect(carried.replace(/\$(.?)/gs, "$1")).toBe(value);
    }),
    SEEDED,
  );
});

it("lets a service keep its own value of a standard variable, but not of the tenant's", () => {
  const compose = composeOf({ db: { environment: ["SECRET_KEY=its own", "TIER=${TIER}", "A=its own"] } });
  const override = overrideFile(compose, { SECRET_KEY: "ours", TIER: "pro" }, { A: "1" });
  expect(parse(override.reveal()).services.db.environment).toEqual({ TIER: "pro", A: "1" });
});

it.for(["8000:80", { target: 80, published: "8000" }])(
  "gives hiveforge's secrets to the service that publishes %j and to those that name them",
  (port) => {
    const services = {
      web: { image: "web", ports: [port] },
      worker: { image: "worker", environment: ["SERVER_SECRET"] },
      puller: { image: "puller", environment: { REGISTRY_PASS: null }, command: "run --key $$SECRET_KEY" },
      challenge: { image: "pwn", ports: ["1337:8000", "8000:53/udp"], environment: { MY_SECRET_KEY: "x" } },
    };
    const plan = planOf({ app: { compose: { services }, env: { A: "1" }, secretEnv: { B: "the tenant's" } } });
    const { content } = filesOf(planPhase("services", plan)).find(({ path }) => path.includes("override"))!;
    const given = parse((content as Secret).reveal()).services;
    const ours = Object.values(SECRETS).map((secret) => secret.reveal());
    const secretsOf = (name: string) =>
      Object.keys(given[name].environment).filter((key) => ours.includes(given[name].environment[key]));
    expect(Object.keys(services).map(secretsOf)).toEqual([
      ["SECRET_KEY", "SERVER_SECRET", "REGISTRY_PASS"],
      ["SERVER_SECRET"],
      ["SECRET_KEY", "REGISTRY_PASS"],
      [],
    ]);
    expect(given.challenge.environment).toMatchObject({ A: "1", TIER: "standard" });
    expect(Object.keys(services).filter((name) => "B" in given[name].environment)).toEqual(["web"]);
  },
);

describe.for(["FLAG", "SERVER_SECRET"])("the secret %s", (name) => {
  it.for([
    [{ environment: ["NAME"] }, true],
    [{ environment: { NAME: null } }, true],
    [{ environment: { NAME: "${NAME}" } }, true],
    [{ environment: ["URL=db://user:${NAME:?}@db"] }, true],
    [{ command: ["serve", "${OTHER:-$NAME}"] }, true],
    [{ healthcheck: { test: "check --password $$NAME" } }, true],
    [{ entrypoint: ["sh", "-c", "serve $${NAME}"] }, true],
    [{}, false],
    [{ environment: ["NAME="] }, false],
    [{ environment: { NAME: "a decoy" }, command: "echo $$NAME" }, false],
    [{ environment: { HINT: "Find NAME, or $$NAME" } }, false],
    [{ environment: ["NAME_FILE", "MY_NAME"], command: "cat ${NAME_FILE:-}" }, false],
    [{ labels: { NAME: "x", $NAME: "y" }, volumes: ["/NAME:/NAME"] }, false],
  ] as const)("reaches the service %j: %s", ([service, reaches]) => {
    const other = { image: "other", ...JSON.parse(JSON.stringify(service).replaceAll("NAME", name)) };
    const services = { web: { image: "web", ports: ["8000:80"] }, other };
    const plan = planOf({ app: { compose: { services }, secretEnv: { FLAG: "the-flag" } } });
    const { content } = filesOf(planPhase("services", plan)).find(({ path }) => path.includes("override"))!;
    const given = parse((content as Secret).reveal()).services;
    const value = name === "FLAG" ? "the-flag" : SECRETS.serverSecret.reveal();
    expect([given.web.environment[name], given.other.environment[name]]).toEqual([value, reaches ? value : undefined]);
  });
});

it.for([{}, { image: "web:1", port: 80 }])("gives them to the only service of the app %j", (app) => {
  const { content } = filesOf(planPhase("services", planOf({ app }))).find(({ path }) => path.includes("override"))!;
  expect(parse((content as Secret).reveal()).services.app.environment).toMatchObject({
    SERVER_SECRET: SECRETS.serverSecret.reveal(),
    ...(!app.image && { PRESET_ADMIN_PASSWORD: SECRETS.adminPassword.reveal() }),
  });
});

it("puts in .env what it carries exactly, and interpolates the rest from the environment", () => {
  const variables = { BARE: "a/b", SPACED: "a $b #c", QUOTE: "it's", BRACES: "${A}", DOCKER_HOST: "elsewhere" };
  expect(envFile(variables).reveal().split("\n").slice(2)).toEqual(["BARE=a/b", "SPACED='a $b #c'", ""]);
  const given = interpolated(composeOf({ web: { command: "$BARE ${QUOTE}" } }), variables);
  expect(Object.entries(given).map(([name, value]) => [name, value.reveal()])).toEqual([["QUOTE", "it's"]]);
});

it("logs in to the tenant's registry only for images that lie in it", () => {
  const services = {
    web: { image: "${REGISTRY_HOST}/web:${TAG}", ports: ["8000:80"] },
    db: { image: "postgres:17" },
  };
  const { steps } = planPhase("services", planOf({ app: { compose: { services }, env: { TAG: "2" } } }));
  expect(steps.map(({ id }) => id).filter((id) => id.startsWith("image "))).toEqual([
    "image registry.acme-training.ctfhive.us/web:2",
  ]);
});

it("writes a long variable once, however many services get it", () => {
  const compose = composeOf(Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`s${index}`, {}])));
  const long = `it's "$HOME"\n\u2028\\`.padEnd(128_000, "x");
  const text = overrideFile(compose, {}, { LONG: long, ON: "no" }).reveal();
  expect(text.length).toBeLessThan(150_000);
  const { services } = parse(text, { version: "1.1", maxAliasCount: -1 });
  const environment = { LONG: long.split("$").join("$$"), ON: "no" };
  expect(Object.values(services)).toEqual(Array(100).fill({ environment }));
});
