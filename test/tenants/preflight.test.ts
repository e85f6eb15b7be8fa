import { afterAll, afterEach, beforeAll, describe, expect, it } from "vitest";
import { CLOUDS } from "../../clouds";
import { InputError } from "../../core/errors";
import { keyPairFromSeed } from "../../core/key-pair";
import { parseSpec } from "../../spec/parse";
import { TenantState } from "../../tenants/stack/state";
import { checkOperatorKey } from "../../tenants/up/login-checks";
import { preflight } from "../../tenants/up/preflight";
import { type MemoryClouds, startMemoryClouds } from "../support/memory-world";

const key = keyPairFromSeed(Buffer.alloc(32, 1));
const specWith = (changes = {}) =>
  parseSpec({ name: "Acme", baseDomain: "ctfhive.test", authorizedKey: key.publicKey, ...changes }, { env: {} });

describe("the checks before anything billable", () => {
  let world: MemoryClouds;
  beforeAll(async () => void (world = await startMemoryClouds()));
  afterEach(() => world.faults.clear());
  afterAll(() => world.close());

  const problems = (changes = {}, env = {}) =>
    preflight(specWith(changes), new TenantState(), { allowReplace: [], rename: false }, { ...world.env, ...env }).then(
      () => [],
      (error) => (error instanceof InputError ? error.problems.map(({ path }) => path) : Promise.reject(error)),
    );

  it("pass a good tenant, also below its zone", async () => {
    expect(await problems()).toEqual([]);
    expect(await problems({ baseDomain: "eu.tenants.ctfhive.test", servers: [{ cloud: "hetzner" }] })).toEqual([]);
  });

  it("name every token that is missing or refused, and prefer LINODE_API_TOKEN", async () => {
    expect(await problems({}, { LINODE_TOKEN: "", CLOUDFLARE_API_TOKEN: "" })).toEqual([
      "CLOUDFLARE_API_TOKEN",
      "LINODE_API_TOKEN",
    ]);
    expect(await problems({}, { LINODE_API_TOKEN: "wrong", CLOUDFLARE_API_TOKEN: "w".repeat(40) })).toEqual([
      "LINODE_API_TOKEN",
      "CLOUDFLARE_API_TOKEN",
    ]);
    expect(await problems({ tls: { cloudflareToken: "w".repeat(40) } })).toEqual(["tls.cloudflareToken"]);
    expect(await problems({ dns: "manual" }, { CLOUDFLARE_API_TOKEN: "" })).toEqual([]);
  });

  it("name a zone and a plan that are not there, together", async () => {
    expect(await problems({ baseDomain: "example.com", servers: [{ plan: "g6-none-1" }] })).toEqual([
      "servers[all-in-one].plan",
      "baseDomain",
    ]);
  });

  it("wait out a rate limit and a passing failure, but not one that lasts", async () => {
    world.faults.add({ service: "linode", effect: "throttle", seconds: 1, times: 1 });
    world.faults.add({ service: "cloudflare", effect: "lose-reply", times: 1 });
    expect(await problems()).toEqual([]);
    world.faults.add({ service: "linode", path: "regions", effect: "fail", status: 400 });
    await expect(problems()).rejects.toThrow("Linode failed GET /regions/us-east: 400");
  });

  it("name the scopes that a Linode token lacks", async () => {
    const lacking = (scopes: string) =>
      CLOUDS.linode.checkToken({ get: async () => ({ headers: new Headers({ "x-oauth-scopes": scopes }) }) } as never);
    expect(await lacking("linodes:read_write firewall:read_only")).toEqual(["firewall:read_write", "events:read_only"]);
    expect(await lacking("linodes:read_write,firewall:read_write,events:read_write")).toEqual([]);
  });

  it("refuse an operator's key that is not authorized", () => {
    expect(() => checkOperatorKey(specWith(), key.privateKey)).not.toThrow();
    expect(() => checkOperatorKey(specWith(), keyPairFromSeed(Buffer.alloc(32, 2)).privateKey)).toThrow(
      "not in authorizedKey",
    );
    expect(() => checkOperatorKey(specWith(), "hunter2")).toThrow("not a key");
  });
});
