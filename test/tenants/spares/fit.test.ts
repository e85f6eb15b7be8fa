import { describe, expect, it } from "vitest";
import { poolsOf } from "../../../control-plane/spares/keep";
import { parseSpec } from "../../../spec/parse";
import { fillSpares } from "../../../tenants/spares";
import { fitOf, spareSpecOf } from "../../../tenants/spares/fit";
import { takeSpare } from "../../../tenants/spares/take";
import { TenantState } from "../../../tenants/stack/state";
import type { Run } from "../../../tenants/up/start-and-end";
import { KEY } from "../operation-support";

const BASE = { name: "Acme", baseDomain: "ctfhive.test" };
const SPARE = "hiveforge-spare-0123456789";
const specOf = (more: object = {}) => parseSpec({ ...BASE, ...more }, { env: {}, keyOptional: true });
const server = (more: object) => ({ servers: [{ role: "all-in-one", ...more }] });

describe("a spare", () => {
  it.each([
    { name: "Globex", baseDomain: "example.test", authorizedKey: KEY },
    { serverSecret: "a-secret-of-this-tenant-0123456789", app: { env: { GREETING: "hello" } } },
    { domains: ["ctf.customer.test"], protect: true, tls: { wildcard: true } },
  ])("fits a tenant with %j", (more) => expect(fitOf(specOf(more))).toBe(fitOf(specOf())));

  it.each([
    ...[{ cloud: "hetzner" }, { region: "eu-west" }, { plan: "g6-standard-8" }, { image: "linode/debian12" }].map(
      server,
    ),
    ...[{ role: "app" }, { label: "main" }, { openPorts: [1337] }].map(server),
    server({ cloudInit: { overlay: { packages: ["htop"] } } }),
    { servers: [{ role: "all-in-one" }, { role: "vpn" }] },
    { sshPort: 2222 },
    { app: { image: "ghcr.io/acme/site:1", port: 80 } },
  ])("does not fit one with %j", (more) => expect(fitOf(specOf(more))).not.toBe(fitOf(specOf())));

  it("has none of its file's secrets, keys or settings", () => {
    const app = { env: { GREETING: "a-setting" }, secretEnv: { TOKEN: "a-token-0123456789" } };
    const spec = specOf({ authorizedKey: KEY, serverSecret: "a-secret-of-this-tenant-0123456789", app });
    expect(JSON.stringify(spareSpecOf(spec, SPARE, {}))).not.toMatch(/"acme"|a-setting|a-token|a-secret|ssh-ed25519/i);
  });

  it("has a name that no tenant may have", () => {
    expect(() => specOf({ slug: SPARE })).toThrow("is reserved");
    expect(() => specOf({ name: "Hiveforge Spare 0123456789" })).toThrow("which is reserved");
  });

  it("is not even looked for under `enrollment: required`, whether or not a window is open", async () => {
    const session = { backend: { objects: {} }, stacks: { names: () => Promise.reject(new Error("It looked.")) } };
    const runOf = (more: object) =>
      ({
        session,
        stack: { exists: false },
        before: new TenantState(),
        options: {},
        spec: specOf(more),
      }) as unknown as Run;
    await expect(takeSpare(runOf({}))).rejects.toThrow("It looked.");
    expect(await takeSpare(runOf({ enrollment: "required" }))).toBeUndefined();
  });
});

describe("a pool", () => {
  it.each([
    [{}, { count: -1 }, "Give a whole number from 0 to 100"],
    [{}, { count: 1.5 }, "Give a whole number from 0 to 100"],
    [{}, { count: 1, pool: "../x" }, "lower-case letters"],
    [{ enrollment: "required" }, { count: 1 }, "has to enroll at its first boot"],
  ])("of %j with %j is refused", async (more, options, words) => {
    await expect(fillSpares({ ...BASE, ...more }, { env: {}, ...options })).rejects.toThrow(words);
  });

  it.each([
    [{ spares: { pro: 1 } }, "has no template. Name one of: solo"],
    [{ spares: { solo: 101 } }, "from 0 to 100"],
    [{ spares: { solo: 1 }, jobs: 0 }, "Raise --jobs"],
    [{ spares: { solo: 1 }, target: { mode: "dry-run" as const } }, "creates nothing"],
  ])("of a service with %j is refused", (options, words) => {
    expect(() => poolsOf(options, new Map([["solo", specOf()]]))).toThrow(words);
  });
});
