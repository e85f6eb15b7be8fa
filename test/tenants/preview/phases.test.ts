import { describe, expect, it } from "vitest";
import { Redactor } from "../../../audit/redact";
import { COMMAND_TYPE } from "../../../components/resource-names";
import { mapValues } from "../../../core/data";
import { planOf } from "../../../host/keyring";
import { planPhase } from "../../../host/phases";
import { manifestOf, splitManifestEntry } from "../../../host/render";
import { dangersOf } from "../../../tenants/preview/data-loss";
import { phaseChanges } from "../../../tenants/preview/phases";
import { withdrawnSecrets } from "../../../tenants/preview/withdrawn-secret-warnings";
import { phaseLine } from "../../../tenants/preview/wording";
import { specOf, storedTenant } from "../operation-support";

/** A tenant whose services phase last ran with this app. `stored` alters each step's text in its triggers. */
function tenantWith(app: object, stored = (text: string) => text) {
  const { spec, state } = storedTenant({ app });
  const keyring = state.keyring!;
  const manifest = manifestOf(planPhase("services", planOf(spec, spec.servers[0]!, keyring, [])), keyring.digestKey);
  const urn = `urn:pulumi:acme::hiveforge::${COMMAND_TYPE}::tenant-all-in-one-services`;
  state.resources.push({ urn, type: COMMAND_TYPE, inputs: { triggers: [{}, mapValues(manifest, stored)] } });
  const preview = (after: object) =>
    phaseChanges(
      [{ op: "replace", urn }],
      specOf({ app: after }),
      state,
      () => false,
      new Redactor(keyring.values),
    )[0]!;
  return { state, preview };
}

/** The diffs of the services phase between two apps, by step. */
function diffs(before: object, after: object) {
  const changed = tenantWith(before)
    .preview(after)
    .steps.filter(({ change }) => change !== "same");
  return Object.fromEntries(changed.map(({ step, diff }) => [step.split("/").at(-1), diff]));
}

const withoutCode = (text: string) => splitManifestEntry(text).text;

describe("a preview under a new release", () => {
  it.for([
    ["other code", (text: string) => text.replace(/[0-9a-f]{64}$/, "0".repeat(64))],
    ["no digest of its code", withoutCode],
  ] as const)("says so in one line of a phase that was stored with %s", ([, stored]) => {
    expect(phaseLine(tenantWith({}, stored).preview({}))).toMatch(/steps, no edits, new code in this release/);
  });

  it.for([
    [["system"], false, []],
    [["system"], true, ["system"]],
    [["ready", "system"], false, ["ready", "system"]],
  ] as const)(
    "lists `system` only if it would run: the engine plans %j, failed before: %s",
    ([plans, failed, shown]) => {
      const { spec, state } = storedTenant({});
      const manifest = manifestOf(planPhase("system", planOf(spec, spec.servers[0]!, state.keyring!, [])), "any key");
      const urnOf = (phase: string) => `urn:pulumi:acme::hiveforge::${COMMAND_TYPE}::tenant-all-in-one-${phase}`;
      const inputs = { triggers: [{}, manifest] };
      state.resources.unshift({ urn: urnOf("system"), type: COMMAND_TYPE, inputs, pendingReplacement: failed });
      const planned = plans.map((phase) => ({ op: "replace" as const, urn: urnOf(phase) }));
      expect(phaseChanges(planned, spec, state, () => false, new Redactor([])).map(({ phase }) => phase)).toEqual(
        shown,
      );
    },
  );

  it("does not take an edit for new code", () => {
    expect(phaseLine(tenantWith({}).preview({ image: "nginx:1", port: 80 }))).toMatch(/\d edits$/);
  });
});

describe("the services that lose a secret", () => {
  const app = (environment: string[], secretEnv: object = { FLAG: "the-flag", KEY: "the-key" }) => ({
    compose: {
      services: {
        web: { image: "web", ports: ["8000:80"] },
        db: { image: "db", environment: ["KEY"] },
        pwn: { image: "pwn", environment },
      },
    },
    secretEnv,
  });
  const warnings = (before: object, after: object) =>
    withdrawnSecrets(specOf({ app: after }), tenantWith(before, withoutCode).state).map(
      (text) => text.split(", and")[0],
    );

  it("are named with what they lose", () => {
    expect(warnings(app(["FLAG", "KEY", "SECRET_KEY"]), app(["KEY"]))).toEqual([
      "The app's service pwn loses SECRET_KEY, FLAG",
    ]);
  });

  it("are none if nothing changes, or the secret leaves the spec", () => {
    expect(warnings(app(["FLAG"]), app(["FLAG"]))).toEqual([]);
    expect(warnings(app(["FLAG"]), app([], {}))).toEqual([]);
  });
});

describe("the steps in a preview", () => {
  it("show the lines that change in a file with secrets, and no digest", () => {
    const shown = diffs({ env: { THEME: "dark" } }, { env: { THEME: "light" } });
    expect(Object.keys(shown)).toEqual(["docker-compose.override.yml", ".env"]);
    expect(shown[".env"]).toMatch(/\n-THEME=dark\n\+THEME=light$/);
    expect(JSON.stringify(shown)).not.toMatch(/hmac|generated-value/);
  });

  it("say that a secret changes, also beside another change", () => {
    const [old, now] = [{ secretEnv: { KEY: "the-old-secret" } }, { secretEnv: { KEY: "the-new-secret" } }];
    expect(diffs(old, now)[".env"]).toBe("! A secret in this step changes.");
    expect(diffs(old, { ...now, env: { A: "b" } })[".env"]).toMatch(
      /\+A=b\n[^]*! A secret in this step may change too\.$/,
    );
  });

  it("go on masking a secret that an edit makes plain", () => {
    const shown = diffs({ secretEnv: { KEY: "the-old-secret" } }, { env: { OTHER: "the-old-secret" } });
    expect(shown[".env"]).toContain("+OTHER=[redacted]");
  });
});

describe("the dangers in a preview", () => {
  const ssh = (host: string) => ({ host, password: "a-password" });
  const dangers = (before: object[], after: object[]) =>
    dangersOf(specOf({ servers: after }), storedTenant({ servers: before }).state).map(({ message }) => message);

  it("include a volume that the app no longer mounts, or that becomes another", () => {
    const between = (before: object, after: object) =>
      dangersOf(specOf({ app: after }), storedTenant({ app: before }).state).map(({ message }) => message);
    const app = (mount: unknown, volumes: object) => ({
      compose: { services: { site: { image: "nginx:1", ports: ["8000:80"], volumes: [mount] } }, volumes },
    });
    const db = app("db:/data", { db: null });
    expect(between({}, { image: "nginx:1", port: 80 })).toEqual([expect.stringMatching(/mounts: data, logs$/)]);
    expect(between(db, app({ type: "volume", source: "db", target: "/data" }, { db: {} }))).toEqual([]);
    for (const after of [app("pg:/data", { db: null, pg: null }), app("db:/data", { db: { name: "other" } })])
      expect(between(db, after)).toEqual([expect.stringMatching(/mounts: db$/)]);
  });

  it("include a service that a new server takes over, and a server that becomes another machine", () => {
    const existing = { ssh: ssh("192.0.2.1") };
    expect(dangers([existing], [existing])).toEqual([]);
    expect(dangers([existing], [existing, { role: "registry" }])).toEqual([
      "registry.acme.example.test moves from the server all-in-one to registry, which does not have its data.",
    ]);
    expect(dangers([existing], [{ ssh: ssh("192.0.2.2") }])).toEqual([
      "The server all-in-one moves from 192.0.2.1 to 192.0.2.2, which does not have its data.",
    ]);
  });
});
