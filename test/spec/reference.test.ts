import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import Ajv from "ajv";
import { describe, expect, it } from "vitest";
import { parse as parseYaml } from "yaml";
import { CA, ed25519, MINIMAL, parse, PRIVATE_KEY, problems, wireguardKey } from "./helpers";

const CHECKOUT = resolve(__dirname, "..", "..");
const SCHEMA = join(CHECKOUT, "tenant.schema.json");
const ajv = new Ajv({ allowUnionTypes: true, strictTypes: false, allErrors: true });
ajv.addSchema(JSON.parse(readFileSync(SCHEMA, "utf8")), "tenant");
const faultsOf = (data: unknown, part = "") => (ajv.validate(`tenant${part}`, data) ? [] : ajv.errors);

const ssh = { host: "203.0.113.7", password: "hunter22" };
const peer = { name: "Laptop-1", publicKey: wireguardKey("laptop") };

const GOOD = [
  {},
  { name: "Café Zürich 🚀", slug: "cafe-2", tier: "pro", adminEmail: "a@b.example", sshPort: 2222, protect: true },
  { name: 2024, serverSecret: "a secret\nof two lines", registryUser: "Forge.1", registryPassword: 12345678 },
  { baseDomain: undefined, base_domain: "ctfhive.us", ssh_port: 2200, wall_clock_cap_seconds: 60 },
  { authorizedKey: [ed25519("a"), ed25519("b")], dns: "manual", expiresAt: "2030-06-30", enrollment: "required" },
  { servers: [{ role: "edge", cloud: "hetzner", region: "nbg1", plan: "cx33", image: 12345678 }, { role: "app" }] },
  { servers: [{ openPorts: [1337, "30000-30100/udp"], cloudInit: { firewall: "db", overlay: { packages: ["jq"] } } }] },
  { servers: [{ ssh: { ...ssh, port: 2200, user: "Admin", upgrade: true }, providerId: 12345678 }] },
  { servers: [{ ssh: { host: "db.example.com", private_key: PRIVATE_KEY, hostKey: ed25519("host") } }] },
  { servers: [{ node: "rack-1" }] },
  {
    app: { image: "ghcr.io/acme/arena:2", port: 8080, env: { A: 1, B: true }, secretEnv: { C: "" }, healthPath: "/é" },
  },
  { app: { compose: { services: { web: { image: "nginx", ports: ["8000:80"] } } } } },
  { tls: { wildcard: true, cloudflareToken: "a-token", acmeDirectory: "staging", trustedCa: CA } },
  { vpn: { peers: [{ ...peer, address: "10.13.13.9" }] } },
];

const BAD = [
  { name: undefined },
  { baseDomain: undefined },
  { name: "" },
  { baseDomian: "ctfhive.us" },
  { baseDomain: 7 },
  { slug: "two--hyphens" },
  { slug: "x".repeat(64) },
  { tier: "gold" },
  { sshPort: 65536 },
  { ssh_port: 22.5 },
  { wallClockCapSeconds: 59 },
  { serverSecret: "too short" },
  { registryUser: "two words" },
  { protect: "perhaps" },
  { servers: { role: "app" } },
  { servers: [{ role: "database" }] },
  { servers: [{ cloud: "aws" }] },
  { servers: [{ cloudInit: { firewall: "open" } }] },
  { servers: [{ ssh, image: "debian-13" }] },
  { servers: [{ node: "rack-1", cloud: "linode" }] },
  { servers: [{ ssh: { ...ssh, pasword: "x" } }] },
  { servers: [{ ssh: { ...ssh, privateKey: PRIVATE_KEY, privateKeyPath: PRIVATE_KEY } }] },
  { app: { image: "nginx" } },
  { app: { port: 80 } },
  { app: { image: "nginx", port: 80, compose: {} } },
  { app: { env: ["A=1"] } },
  { app: { healthPath: "healthz" } },
  { vpn: { peers: [{ name: "laptop" }] } },
  { vpn: { peers: [{ ...peer, publicKey: "short" }] } },
  { serverSecret: { fromEnv: "$NAME" } },
  { serverSecret: { fromEnv: "A", fromFile: "b" } },
  { app: { env: { A: { fromEnv: "A" } } } },
  { extends: ["a.yaml"] },
];

describe("the spec's reference", () => {
  it("is what `npm run docs` writes", () => {
    const script = join(CHECKOUT, "tools", "scripts", "spec-reference.mjs");
    const { status, stderr } = spawnSync(process.execPath, [script, "--check"], { encoding: "utf8" });
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  });

  it.each(GOOD)("accepts what the parser accepts, and what it makes of that: %j", (keys) => {
    expect(faultsOf({ ...MINIMAL, ...keys })).toEqual([]);
    expect(faultsOf(parse(keys))).toEqual([]);
  });

  it.each(BAD)("refuses what the parser refuses: %j", (keys) => {
    expect(problems(keys)).not.toEqual([]);
    expect(faultsOf({ ...MINIMAL, ...keys })).not.toEqual([]);
  });

  it("accepts references to secrets, and a spec that leaves keys to its base", () => {
    const app = { image: "nginx", secretEnv: { A: { fromFile: "a" } } };
    expect(faultsOf({ extends: "base.yaml", unset: ["tls"], serverSecret: { fromEnv: "S" }, app })).toEqual([]);
  });

  const examples = ["examples", "examples/tiers", "examples/fleet/tenants"].flatMap((folder) =>
    readdirSync(join(CHECKOUT, folder)).flatMap((name) => (name.endsWith(".yaml") ? [join(folder, name)] : [])),
  );

  it.each(examples)("is named by %s, and accepts it", (example) => {
    const text = readFileSync(join(CHECKOUT, example), "utf8");
    const [, path = "", part] = /^# yaml-language-server: \$schema=([^#\n]+)(#.*)?\n/.exec(text) ?? [];
    // The fleet is a project of its own, which has the package installed.
    const named = resolve(CHECKOUT, dirname(example), path).replace("/examples/fleet/node_modules/hiveforge/", "/");
    expect(named).toBe(SCHEMA);
    expect(faultsOf(parseYaml(text), part)).toEqual([]);
  });
});
