import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { readSpecFile } from "../../spec/file";
import { parseSpec } from "../../spec/parse";
import { ROLES } from "../../spec/roles";
import { CA, ed25519, KEY, MINIMAL, parse, PRIVATE_KEY, problems, problemsOf, SEEDED, wireguardKey } from "./helpers";

describe("a tenant", () => {
  it("gets every default", () => {
    expect(parse()).toStrictEqual({
      name: "Acme Training",
      slug: "acme-training",
      baseDomain: "ctfhive.us",
      tier: "standard",
      adminEmail: "ops@ctfhive.us",
      authorizedKey: [KEY],
      sshPort: 22,
      registryUser: "forge",
      wallClockCapSeconds: 300,
      servers: [
        {
          role: "all-in-one",
          label: "all-in-one",
          cloud: "linode",
          region: "us-east",
          plan: "g6-standard-2",
          image: "linode/debian13",
          openPorts: [],
          cloudInit: { firewall: "web" },
        },
      ],
      app: { env: {}, secretEnv: {}, healthPath: "/" },
      tls: { wildcard: false, acmeDirectory: "https://acme-v02.api.letsencrypt.org/directory" },
      dns: "cloudflare",
      vpn: { peers: [] },
      protect: false,
      enrollment: "off",
    });
  });

  it("is in the example, which leaves its key to the lab", () => {
    const input = readSpecFile("examples/acme.yaml");
    expect(parseSpec(input, { env: { HIVEFORGE_AUTHORIZED_KEY: KEY } })).toEqual(parse({ baseDomain: "ctfhive.test" }));
    expect(problemsOf(() => parseSpec(input, { env: {} }))).toEqual([
      expect.stringMatching(/^authorizedKey: is required/),
    ]);
  });

  it("reads the same however it was typed", () => {
    const untidy = {
      " name ": " Acme\u00a0 Training ",
      base_domain: " CTFHive.US. ",
      authorized_key: ` ${KEY}\r\n`,
      tier: "ＰＲＯ ",
      ssh_port: " 2222",
      protect: "True",
      slug: null,
      app: null,
      expiresAt: null,
      enrollment: false,
      servers: [{ role: "All_In_One", region: "US-East", cloud_init: { firewall: "WEB" }, ssh: null }],
    };
    expect(parseSpec(untidy, { env: {} })).toStrictEqual(parse({ tier: "pro", sshPort: 2222, protect: true }));
  });

  it("takes an international domain, and a slug in place of one that the name cannot give", () => {
    expect(parse({ name: "!!!", slug: "ACME", baseDomain: "bücher.example" })).toMatchObject({
      slug: "acme",
      baseDomain: "xn--bcher-kva.example",
    });
  });

  it("keeps passwords byte for byte", () => {
    const secrets = { serverSecret: " sixteen\r\ncharacters ", registryPassword: " Pä$$ w'rd " };
    expect(parse(secrets)).toMatchObject(secrets);
  });

  it.each([
    [{ name: " " }, /^name: must be from 1/],
    [{ name: "a\u001bb" }, /^name: .*control/],
    [{ name: ["Acme"] }, /^name: must be text/],
    [{ name: "🚀 !" }, /^name: .*Set slug/],
    [{ name: "Admin" }, /^name: .*reserved. Set slug/],
    [{ slug: "www" }, /^slug: .*reserved/],
    [{ slug: "a--b" }, /^slug: must be a DNS label/],
    [{ slug: "a".repeat(64) }, /^slug: must be a DNS label/],
    [{ baseDomain: "https://ctfhive.us" }, /^baseDomain: must be a domain/],
    [{ baseDomain: "localhost" }, /^baseDomain: must be a domain/],
    [{ baseDomain: "192.0.2.1" }, /^baseDomain: must be a domain/],
    [{ baseDomain: "a.b.c.d.e.f.g.h.us" }, /^baseDomain: gives vpn\..* too many labels/],
    [{ baseDomain: `${"a".repeat(57)}.`.repeat(4) + "us" }, /^baseDomain: makes registry\..* 253/],
    [{ base_domain: "other.us" }, /^baseDomain: is given twice/],
    [{ tier: "standrad" }, /^tier: .*Did you mean "standard"/],
    [{ adminEmail: "a b@c.us" }, /^adminEmail: /],
    [{ adminEmail: "ops@c.us }" }, /^adminEmail: /],
    [{ sshPort: 0 }, /^sshPort: .*1 to 65535/],
    [{ sshPort: 22.5 }, /^sshPort: must be a whole number/],
    [{ sshPort: "" }, /^sshPort: must be a whole number/],
    [{ sshPort: 5000 }, /^sshPort: 5000 is a port of our services/],
    [{ sshPort: 5432, servers: [{ cloudInit: { firewall: "db" } }] }, /^sshPort: 5432/],
    [{ sshPort: 2222, servers: [{ openPorts: ["2000-3000"] }] }, /^sshPort: .*servers\[0\].openPorts/],
    [{ serverSecret: "x".repeat(15) }, /^serverSecret: .*16 characters/],
    [{ registryUser: "a:b" }, /^registryUser: /],
    [{ registryPassword: "seven77" }, /^registryPassword: .*8 characters/],
    [{ registryPassword: "é".repeat(37) }, /^registryPassword: .*72 bytes/],
    [{ registryPassword: "password\n" }, /^registryPassword: .*line break/],
    [{ wallClockCapSeconds: 59 }, /^wallClockCapSeconds: .*60 to 1800/],
    [{ wallClockCapSeconds: 1801 }, /^wallClockCapSeconds: .*60 to 1800/],
    [{ protect: "maybe" }, /^protect: must be true or false/],
    [{ tls: true }, /^tls: must be a mapping/],
    [{ sshport: 22 }, /^sshport: is an unknown key. Did you mean "sshPort"/],
    [{ cap: 60 }, /^cap: .*"wallClockCapSeconds"/],
    [{ constructor: 1 }, /^constructor: is an unknown key. Remove it/],
    [{ expires_at: "2030-02-30" }, /^expiresAt: must be a date or time that exists/],
    [{ expiresAt: "2030-01-01T25:00" }, /^expiresAt: must be a date/],
    [{ expiresAt: "01/02/2030" }, /^expiresAt: is ambiguous/],
    [{ expiresAt: 1893456000 }, /^expiresAt: must be a date/],
    [{ enrollment: true }, /^enrollment: .*off.*required/],
    [{ servers: [{ node: "a box" }] }, /^servers\[0\].node: /],
    [{ servers: [{ node: "box", image: "debian-13" }] }, /^servers\[0\].image: .*and node names one that exists/],
    [{ servers: [{ node: "box" }, { node: "box", role: "vpn" }] }, /^servers\[1\].node: is the same node/],
  ])("refuses %j", (keys, problem) => {
    expect(problems(keys)).toEqual([expect.stringMatching(problem)]);
  });

  it("takes values at the limits", () => {
    const limits = {
      slug: "a".repeat(63),
      baseDomain: "b.c.d.e.f.g.h.us",
      serverSecret: "x".repeat(16),
      registryPassword: "é".repeat(36),
      wallClockCapSeconds: 1800,
      sshPort: 65535,
    };
    expect(parse(limits)).toMatchObject(limits);
  });

  it.each([
    ["2030-06-30", "2030-06-30T00:00:00.000Z"],
    ["2030-06-30 18:00", "2030-06-30T18:00:00.000Z"],
    ["2030-06-30T18:00:00+02:00", "2030-06-30T16:00:00.000Z"],
    ["2030-06-30T18:00:00.123456-0530", "2030-06-30T23:30:00.123Z"],
    ["2020-01-01T00:00:00.000Z", "2020-01-01T00:00:00.000Z"],
    [new Date(86_400_000), "1970-01-02T00:00:00.000Z"],
  ])("gets the expiry %s in UTC", (expiresAt, expected) => {
    expect(parse({ expiresAt }).expiresAt).toBe(expected);
  });

  it("hears of every problem at once, those that span keys too", () => {
    const input = {
      tier: "gold",
      sshPort: 443,
      expiresAt: "soon",
      servers: [{ role: "app", region: "a b", openPorts: [443, "x"] }, { role: "app" }],
      app: { image: "nginx", env: { A: "1", "1B": "" }, secretEnv: { A: "2" } },
      tls: { wildcard: true, acmeDirectory: "ftp://x" },
      vpn: { peers: [{ name: "a" }] },
    };
    const paths = problemsOf(() => parseSpec(input, { env: {} })).map((problem) => problem.split(":")[0]);
    expect(paths.sort()).toEqual([
      "app.env.1B",
      "app.port",
      "app.secretEnv.A",
      "authorizedKey",
      "baseDomain",
      "expiresAt",
      "name",
      "servers[0].openPorts[1]",
      "servers[0].region",
      "servers[1].label",
      "sshPort",
      "sshPort",
      "tier",
      "tls.acmeDirectory",
      "vpn.peers",
      "vpn.peers[0].publicKey",
    ]);
  });

  it("never repeats a secret in a problem", () => {
    const input = {
      serverSecret: "hunter2",
      registryPassword: ["hunter2"],
      "registryPassword=hunter2": 1,
      servers: [{ ssh: { host: "root:hunter2@box", password: "hunter2\n", privateKeyPath: "hunter2".repeat(12) } }],
      app: { secretEnv: { A: "hunter2\0", "B=hunter2": null }, env: ["A=hunter2"] },
      tls: { cloudflareToken: "Bearer hunter2", acmeDirectory: "https://me:hunter2@ca.test/dir" },
    };
    expect(problems(input)).toHaveLength(12);
    expect(problems(input).join()).not.toContain("hunter2");
  });
});

describe("any input", () => {
  const sometimes = <T>(model: { [Key in keyof T]: fc.Arbitrary<T[Key]> }) => fc.record(model, { requiredKeys: [] });
  const anyText = fc.string({ unit: "grapheme" });
  const variables = (prefix: string) =>
    fc.dictionary(fc.constantFrom(`${prefix}_a`, `${prefix}B`), fc.oneof(anyText, fc.integer(), fc.boolean()));
  const placement = fc.oneof(
    sometimes({
      cloud: fc.constantFrom("linode", "Hetzner"),
      cloud_init: fc.constant({ overlay: { write_files: [null] } }),
    }),
    fc
      .constantFrom({ password: " p " }, { private_key_path: PRIVATE_KEY, host_key: `h ${ed25519("h")}` })
      .map((login) => ({ ssh: { host: "[2001:DB8:0::1]", ...login }, provider_id: 7 })),
  );
  const range = fc
    .tuple(fc.integer({ min: 3000, max: 3020 }), fc.nat(5), fc.constantFrom("", "/udp"))
    .map(([from, more, protocol]) => `${from}:${from + more}${protocol}`);
  const servers = fc
    .array(fc.tuple(fc.constantFrom(...ROLES), placement, fc.array(range)), { maxLength: 4 })
    .map((list) => [
      {},
      ...list.map(([role, where, openPorts], index) => ({
        role,
        label: `s${index}`,
        openPorts,
        ...where,
        ...("ssh" in where && { ssh: { ...where.ssh, port: index + 1 } }),
      })),
    ]);
  const source = fc.constantFrom(
    {},
    { image: "nginx", port: "80" },
    { compose: "services:\n  a: {image: a, ports: ['8000:80'], environment: {A: true}}" },
  );
  const tenants = sometimes({
    name: anyText.map((text) => `Team 1 ${text}`),
    tier: fc.constantFrom("Solo", "pro", null),
    authorizedKey: fc.constantFrom([KEY, ed25519("b"), KEY], `${KEY}\r\n\r\n${ed25519("c")}\t a  b`),
    serverSecret: anyText.map((text) => `${text}0123456789abcdef`),
    servers,
    app: fc
      .tuple(source, sometimes({ env: variables("e"), secret_env: variables("s") }))
      .map(([a, b]) => ({ ...a, ...b })),
    tls: sometimes({
      wildcard: fc.boolean(),
      acmeDirectory: fc.constantFrom("staging", "HTTPS://CA.test:443"),
      trustedCa: fc.constant(`note\n${CA}${CA}`),
    }),
    vpn: fc
      .subarray(["laptop", "Phone"])
      .map((names) => ({ peers: names.map((name) => ({ name, publicKey: wireguardKey(name) })) })),
  });
  const env = { CF_API_TOKEN: "token" };

  it("gives plain JSON that parses to an equal value, on another machine too", () => {
    fc.assert(
      fc.property(tenants, (tenant) => {
        const spec = parse(tenant, { env });
        const stored = JSON.parse(JSON.stringify(spec));
        expect(stored).toStrictEqual(spec);
        expect(parseSpec(stored, { env, folder: "/elsewhere" })).toStrictEqual(spec);
        expect(parseSpec(stored, { env: {} })).toStrictEqual(spec);
      }),
      SEEDED,
    );
  });

  it("is accepted or refused, and never crashes the parser", () => {
    const full = parse({
      servers: [
        { openPorts: [1337], cloudInit: { overlay: {} } },
        { role: "app", ssh: { host: "box", password: "p", hostKey: KEY } },
      ],
      app: { compose: { services: { a: { image: "a", ports: ["8000:80"] } } }, env: { A: "a" } },
      vpn: { peers: [{ name: "a", publicKey: wireguardKey("a") }] },
    });
    const pathsIn = (value: unknown): string[][] =>
      typeof value === "object"
        ? Object.entries(value!).flatMap(([key, item]) => [[key], ...pathsIn(item).map((path) => [key, ...path])])
        : [];
    const junk = fc.anything({
      withBigInt: true,
      withDate: true,
      withMap: true,
      withNullPrototype: true,
      withSparseArray: true,
      maxDepth: 2,
    });
    fc.assert(
      fc.property(fc.constantFrom(...pathsIn(full)), junk, (path, value) => {
        const input = structuredClone(full);
        Reflect.set(
          path.slice(0, -1).reduce((at, key) => Reflect.get(at, key), input),
          path.at(-1)!,
          value,
        );
        for (const problem of problemsOf(() => parseSpec(input, { env, folder: "/nowhere" })))
          expect(problem).toMatch(/^\S.*: \S/);
      }),
      { ...SEEDED, numRuns: 500 },
    );
  });

  it.each(["text", 7, [MINIMAL]])("must be a mapping, unlike %j", (input) => {
    expect(problemsOf(() => parseSpec(input, { keyOptional: true, env: {} }))).toEqual([
      expect.stringMatching(/^tenant: must be a mapping/),
    ]);
  });
});
