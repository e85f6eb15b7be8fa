import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { afterEach, beforeEach, describe, expect, it, onTestFinished } from "vitest";
import { CloudflareApi } from "../../clouds/dns/cloudflare";
import { ownerComment, ownerOf, withMark } from "../../clouds/dns/record-mark";
import { run } from "../../core/process";
import { parseSpec } from "../../spec/parse";
import { TenantState } from "../../tenants/stack/state";
import { checkDns } from "../../tenants/up/dns-checks";
import { cloudflareConsole } from "../support/cloudflare";
import { type MemoryClouds, startMemoryClouds } from "../support/memory-world";
import { KEY, newHome } from "./operation-support";

const TENANT = "8c7c0efb3f855524";
const MARK = ownerComment(TENANT, "3d75b4939546fd63");

let world: MemoryClouds;
let account: ReturnType<typeof cloudflareConsole>;
let zone: Awaited<ReturnType<typeof account.zone>>;
beforeEach(async () => {
  world = await startMemoryClouds();
  account = cloudflareConsole(world.env);
  zone = await account.zone("hive.test");
});
afterEach(() => world.close());

const specWith = (changes = {}) =>
  parseSpec({ name: "Acme", baseDomain: "ctf.hive.test", authorizedKey: KEY, ...changes }, { env: {} });
const check = (changes = {}, state = new TenantState(), more = {}) =>
  checkDns(specWith(changes), state, { allowReplace: [], env: world.env, ...more });
const refusal = async (...args: Parameters<typeof check>) =>
  (await check(...args)).problems.map(({ path, message }) => `${path}: ${message}`).join("\n");
const running = (tracked: object[] = []) => ({ healthySpec: specWith(), tenantId: TENANT, tracked }) as TenantState;
const caa = (name: string, content: string) => zone.add({ type: "CAA", name, content });
const wildcard = () => ({ tls: { cloudflareToken: world.env.HIVEFORGE_LAB_WILDCARD_TOKEN } });

describe("the zone", () => {
  it.each([
    [{ status: "pending" }, /hive\.test is pending, not active\. Set its name servers .* ns1\.lab\.test and ns2/],
    [{ status: "moved" }, /is moved, not active/],
    [{ type: "partial" }, /is partial, so its records are kept elsewhere/],
  ])("is refused if it is %j", async (setup, message) => {
    await zone.set(setup);
    expect(await refusal()).toMatch(message);
    expect(await refusal({ dns: "manual", ...wildcard() })).toMatch(message);
    expect(await refusal({ dns: "manual" })).toBe("");
  });

  it("is the nearest that is active, and the tenant's records are found in every one", async () => {
    const record = await zone.add({ type: "A", name: "acme.ctf", content: "192.0.2.1", comment: `ours: ${MARK}` });
    const [twin, nearer] = [await account.addZone("hive.test"), await account.addZone("ctf.hive.test")];
    expect(await check({}, running())).toEqual({ problems: [], zone: zone.id });
    await zone.set({ status: "moved" });
    expect(await check({}, running())).toEqual({ problems: [], zone: zone.id });
    await twin.set({ status: "active" });
    expect(await check()).toEqual({ problems: [], zone: twin.id });
    await nearer.set({ status: "active" });
    expect(await check()).toEqual({ problems: [], zone: nearer.id });
    expect(await CloudflareApi.from(world.env)!.owned(specWith(), TENANT)).toMatchObject([{ id: record.id }]);
  });

  it("is refused if its registrar names other servers, unless Cloudflare's are among them", async () => {
    const delegate = (...hosts: string[]) =>
      world.names.publish(
        "test",
        hosts.map((content) => ({ name: "hive.test", type: "NS", content, ttl: 60 })),
      );
    delegate("ns.other.test");
    expect(await refusal()).toContain("baseDomain: hive.test is delegated to ns.other.test, not to Cloudflare's zone");
    delegate("ns.other.test", "NS2.lab.test");
    expect(await refusal()).toBe("");
  });

  it.each([
    ["ctf", true],
    ["acme.ctf", true],
    ["registry.acme.ctf", true],
    ["@", false],
    ["other.ctf", false],
    ["me.ctf", false],
  ])("with an NS record at %s is refused: %s", async (name, isRefused) => {
    await zone.add({ type: "NS", name, content: name === "@" ? "ns1.lab.test" : "ns.other.test" });
    expect((await refusal()).includes(`${name}.hive.test is delegated to ns.other.test`)).toBe(isRefused);
  });
});

describe("a zone that is nearly full", () => {
  const add = (name: string, type = "A", more = {}) =>
    zone.add({ type, name, content: { A: "192.0.2.1", AAAA: "2001:db8::1" }[type] ?? "text", ttl: 60, ...more });

  it.each([
    [{}, 4],
    [{ servers: [{ role: "edge" }] }, 4],
    [{ servers: [{ role: "app" }, { role: "vpn" }, { role: "registry" }] }, 8],
    [{ servers: [{ ssh: { host: "192.0.2.9", password: "secret" } }] }, 2],
  ])("takes %j only if %d records fit", async (changes, needed) => {
    await add("www");
    await zone.set({ recordQuota: needed });
    expect(await refusal(changes)).toContain(
      `baseDomain: Cloudflare's zone hive.test is full: it holds 1 of the ${needed} records that its plan allows, and this needs ${needed} more.`,
    );
    expect(await refusal({ ...changes, dns: "manual" })).toBe("");
    await zone.set({ recordQuota: needed + 1 });
    expect(await refusal(changes)).toBe("");
  });

  it("counts a name that another record hides from the wildcard", async () => {
    await add("_dmarc.registry.acme.ctf", "TXT");
    await zone.set({ recordQuota: 6 });
    expect(await refusal()).toContain("needs 6 more");
  });

  it("refuses a running tenant only what adds records, and passes if the usage is not told", async () => {
    for (const name of ["acme.ctf", "*.acme.ctf"])
      for (const type of ["A", "AAAA"]) await add(name, type, { comment: MARK });
    await zone.set({ recordQuota: 2 });
    expect(await refusal({ sshPort: 2200 }, running())).toBe("");
    expect(await refusal({ servers: [{ role: "app", label: "all-in-one" }] }, running())).toBe("");
    const withoutWildcard = { servers: [{ role: "edge", label: "all-in-one" }] };
    expect(await refusal(withoutWildcard, running())).toContain("needs 4 more");
    world.faults.add({ service: "cloudflare", path: "/usage$", effect: "fail", status: 403 });
    expect(await refusal(withoutWildcard, running())).toBe("");
  });
});

describe("CAA records", () => {
  const [OURS, THEIRS] = ['0 issue "letsencrypt.org"', '0 issue "pki.goog"'];

  it.each([
    [{ "@": [THEIRS] }, 'of hive.test (0 issue "pki.goog") forbid letsencrypt.org to issue a certificate for acme.ctf'],
    [{ "@": ['0 issue ";"'] }, 'Add the CAA record `0 issue "letsencrypt.org"` to hive.test'],
    [{ "@": [OURS], ctf: [THEIRS] }, "of ctf.hive.test"],
    [{ "@": [OURS], "registry.acme.ctf": [THEIRS] }, "for registry.acme.ctf.hive.test"],
    [{ "@": [OURS, '128 future "x"'] }, "critical tag"],
    [{ "@": ['0 issue "letsencrypt.org; validationmethods=dns-01"'] }, "forbid"],
    [{ "@": ['0 issue "letsencrypt.org; accounturi=https://ca.test/1"'] }, "forbid"],
    [{ "@": ['0 issue "notletsencrypt.org"'] }, "forbid"],
  ])("%j refuse a tenant", async (records, message) => {
    for (const [name, values] of Object.entries(records)) for (const value of values) await caa(name, value);
    expect(await refusal()).toContain(message);
    expect(await refusal({ dns: "manual", tls: { acmeDirectory: "staging" } })).toContain(message);
    expect(await refusal({ servers: [{ role: "vpn" }] })).toBe("");
  });

  it.each([
    { "@": [THEIRS, '0 ISSUE " LetsEncrypt.org ; validationmethods=dns-01,http-01"'] },
    { "@": [THEIRS], "acme.ctf": [OURS] },
    { "@": [THEIRS], ctf: ['128 iodef "mailto:ca@hive.test"', '0 future "x"'] },
    { "@": ['0 issuewild ";"'], "other.ctf": [THEIRS] },
  ])("%j let a tenant pass", async (records) => {
    for (const [name, values] of Object.entries(records)) for (const value of values) await caa(name, value);
    expect(await refusal()).toBe("");
  });

  it("count above the zone too", async () => {
    await (await account.addZone("ctf.hive.test")).set({ status: "active" });
    await caa("@", THEIRS);
    expect(await refusal()).toContain("The CAA records of hive.test");
  });

  it("hold a wildcard to issuewild where there is one", async () => {
    await caa("@", OURS);
    expect(await refusal(wildcard())).toBe("");
    await caa("@", '0 issuewild ";"');
    expect(await refusal(wildcard())).toMatch(/for \*\.acme\.ctf\.hive\.test\. Add the CAA record `0 issuewild "lets/);
  });

  it("need allow only DNS-01, and nothing for the registry, where the wildcard's certificate covers it", async () => {
    await caa("@", '0 issue "letsencrypt.org; validationmethods=dns-01"');
    await caa("registry.acme.ctf", THEIRS);
    expect(await refusal({ tls: { wildcard: true } })).toBe("");
  });

  it("are held against the names that another CA's directory gives, which a pull request cannot have fetched", async () => {
    const cwd = newHome();
    const subject = ["-subj", "/CN=ca", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "cert"];
    await run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", ...subject], { cwd });
    const [key, cert] = ["key", "cert"].map((name) => readFileSync(`${cwd}/${name}`, "utf8"));
    let requests = 0;
    const server = createServer({ key, cert }, ({ url }, response) => {
      requests++;
      response.end(JSON.stringify({ meta: url === "/private" ? {} : { caaIdentities: ["pki.goog"] } }));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const ca = (path: string) => ({
      tls: { acmeDirectory: `https://127.0.0.1:${(server.address() as AddressInfo).port}${path}`, trustedCa: cert },
    });

    await caa("@", OURS);
    expect([await refusal(ca("/public"), undefined, { isUntrusted: true }), requests]).toEqual(["", 0]);
    expect(await refusal(ca("/public"))).toContain("forbid pki.goog");
    expect(await refusal(ca("/private"))).toBe("");
    const second = { tls: { trustedCa: cert, fallback: { acmeDirectory: ca("/public").tls.acmeDirectory } } };
    expect(await refusal(second, running())).toMatch(/forbid pki\.goog .* or set tls\.fallback to/);
    await caa("@", THEIRS);
    expect(await refusal(ca("/public"))).toBe("");
  });
});

describe("a running tenant", () => {
  it("is refused only a new server, a new name or a new CA", async () => {
    await caa("@", '0 issue ";"');
    expect(await refusal({ sshPort: 2200 }, running())).toBe("");
    expect(await refusal({ tls: { acmeDirectory: "staging" } }, running())).toContain("forbid");
    await zone.set({ status: "moved" });
    expect(await refusal({ sshPort: 2200 }, running())).toBe("");
    expect(await refusal({}, running(), { allowReplace: ["all-in-one"] })).toContain("is moved");
    expect(await refusal({ servers: [{}, { role: "vpn", label: "more" }] }, running())).toContain("is moved");
  });

  it("keeps a record whose mark an operator wrote around or over", async () => {
    const record = await zone.add({ type: "A", name: "acme.ctf", content: "192.0.2.1", comment: `${MARK}, see 12` });
    expect(await refusal({}, running())).toBe("");
    await zone.edit(record, { comment: "see 12" });
    expect(await refusal({}, running([{ kind: "record", id: record.id }]))).toBe("");
    expect(await refusal({}, running())).toContain(`put "hiveforge tenant ${TENANT}" back in its comment`);
  });

  it("gets its mark back beside an operator's comment, if there is room", () => {
    expect(withMark("", MARK)).toBe(MARK);
    expect(withMark("see 12", MARK)).toBe(`see 12 ${MARK}`);
    expect(withMark(`a ${ownerComment(TENANT, "")} b`, MARK)).toBe(`a ${MARK} b`);
    expect(withMark("x".repeat(40), MARK)).toBe("x".repeat(40));
    expect(ownerOf({ comment: withMark("x".repeat(101), MARK) }).tenantId).toBe(TENANT);
  });
});

it("names a resolver's address that is none", async () => {
  const env = { ...world.env, HIVEFORGE_RESOLVER: "dns.example" };
  await expect(check({}, undefined, { env })).rejects.toThrow("HIVEFORGE_RESOLVER: must be a resolver's IP address");
});
