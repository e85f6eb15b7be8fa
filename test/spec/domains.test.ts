import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { claimDomains } from "../../components/dynamic/domain-claims";
import { dynamicType } from "../../components/resource-names";
import type { Checkpoint } from "../../engine/checkpoint";
import { writeStackFile } from "../../engine/storage/files";
import { standardVariables } from "../../host/app/definition";
import { renderCaddyfile } from "../../host/caddyfile";
import { claimProblems } from "../../spec/domain-claims";
import { stateIn } from "../../tenants/domains";
import { planOf } from "../host/plans";
import { folder, parse, problems } from "./helpers";

describe("a customer's domain in a spec", () => {
  it("is read however it is typed, and parses to itself", () => {
    const typed = [" CTF.Customer.example.\r\n", "BÜCHER.example", "XN--Strae-oqa.example.", "例え。テスト"];
    const { domains } = parse({ domains: typed });
    expect(domains).toEqual([
      "ctf.customer.example",
      "xn--bcher-kva.example",
      "xn--strae-oqa.example",
      "xn--r8jz45g.xn--zckzah",
    ]);
    expect(parse({ domains }).domains).toEqual(domains);
    expect(parse({ domains: "one.example" }).domains).toEqual(["one.example"]);
    expect(parse({ domains: [] })).toEqual(parse());
  });

  it.each([
    ["https://ctf.customer.example/", "the name alone"],
    ["ctf.customer.example:8443", "the name alone"],
    ["*.customer.example", "wildcard"],
    ["192.0.2.7", "IP address"],
    ["[2001:db8::1]", "IP address"],
    ["a.example, b.example", "item of its own"],
    ...[
      "localhost",
      "a..example",
      "a{b}.example",
      "%61.example",
      "ab--c.example",
      "xn--a.example",
      "0xc0.0.2.7",
      null,
    ].map((typed) => [typed, "must be a domain"]),
    [`${"a.".repeat(10)}example`, "10 labels"],
    ...["co.uk", "COM.au."].map((typed) => [typed, "public suffix"]),
    ...["ctf.local", "a.b.Internal.", "nas.home.arpa"].map((typed) => [typed, "not in the public DNS"]),
    ["acme-training.ctfhive.us", "has already"],
    ["www.Acme-Training.ctfhive.us", "has already"],
  ])("refuses %s", (typed, message) => {
    expect(problems({ domains: [typed] })).toEqual([expect.stringMatching(`^domains\\[0\\]: .*${message}`)]);
  });

  it("takes a name under a public suffix, and any name that an earlier release has stored", () => {
    const domains = ["acme.co.uk", "local.example", "a.notlocal", "co.example"];
    expect(parse({ domains }).domains).toEqual(domains);
    expect(parse({ domains: ["co.uk", "a.local"] }, { accepted: true }).domains).toEqual(["co.uk", "a.local"]);
  });

  it("refuses two spellings of one name, too many, and a key that has nothing to act on", () => {
    expect(problems({ domains: ["bücher.example", "xn--bcher-kva.example."] })[0]).toContain("same name as domains[0]");
    expect(problems({ domains: Array.from({ length: 21 }, (_, n) => `d${n}.example`) })[0]).toContain("limit of 20");
    expect(problems({ domains: ["a.example"], servers: [{ role: "vpn" }] })[0]).toContain("runs the app");
    expect(problems({ siteUrlFromDomain: true })[0]).toContain("needs domains");
  });

  it("is served, and may be SITE_URL, only on the server that has the tenant's own name", () => {
    const keys = { domains: ["a.example", "b.example"], servers: [{ role: "app" }, { role: "app", label: "two" }] };
    const siteUrl = (more: object, label?: string) => standardVariables(planOf({ ...keys, ...more }, label)).SITE_URL;
    expect(siteUrl({})).toBe("https://acme-training.ctfhive.us");
    expect(siteUrl({ siteUrlFromDomain: true })).toBe("https://a.example");
    expect(siteUrl({ siteUrlFromDomain: true }, "two")).toBe("https://two.acme-training.ctfhive.us");
    const { spec, server } = planOf(keys, "two");
    expect(renderCaddyfile(spec, server)).not.toContain("a.example");
  });
});

describe("a claim on a name", () => {
  const tenant = (slug: string, ...domains: string[]) => ({ slug, baseDomain: "ctfhive.us", domains });
  const others = [tenant("old", "a.example", "www.next.ctfhive.us")];
  const paths = (wanted: ReturnType<typeof tenant>, held?: typeof wanted) =>
    claimProblems(wanted, held, others).map(({ path }) => path);

  it("is refused for another's domain, a name under another's own, and a slug that would cover a domain", () => {
    const wanted = tenant("new", "sub.a.example", "a.example", "x.old.ctfhive.us", "old.ctfhive.us", "bold.ctfhive.us");
    expect(paths(wanted)).toEqual(["domains[1]", "domains[2]", "domains[3]"]);
    expect(paths(tenant("next"))).toEqual(["slug"]);
    expect(paths(wanted, wanted)).toEqual([]);
    expect(paths(tenant("old", "a.example"))).toEqual([]);
  });

  it("keeps a rival waiting until the engine has stored it, and then refuses that rival", async () => {
    const env = { HIVEFORGE_HOME: mkdtempSync(join(folder, "home-")) };
    const outline = tenant("first", "a.example");
    await claimDomains(env, outline, undefined, async () => undefined);
    const rival = claimDomains(env, tenant("second", "a.example"), undefined, async () => "accepted");
    await new Promise((resolve) => setTimeout(resolve, 30));
    const deployment = { resources: [{ urn: "urn", type: dynamicType("Charter"), outputs: { outline } }] };
    writeStackFile(join(env.HIVEFORGE_HOME, "stacks"), "first", { version: 3, deployment } as unknown as Checkpoint);
    await expect(rival).rejects.toThrow("is a domain of the tenant first");
  });
});

describe("what a server says of a domain", () => {
  it("is kept printable, and is unknown unless it is well formed", () => {
    expect(stateIn('{"state":"waiting","reason":"a\\u001b[2J\\nb"}')).toEqual({ state: "waiting", reason: "a b" });
    for (const text of [undefined, "<html>", '{"state":"waiting"}']) expect(stateIn(text).state).toBe("unknown");
  });

  it("follows CAA's rules, and calls no address inside the server's network", () => {
    const script = `
import addresses, caa
def allows(*records, accounts=[]): return not caa.objection("x", list(records), ["ca.test"], accounts)
assert allows((0, "issuewild", ";")) and allows((0, "issue", "other.test"), (0, "issue", "CA.test"))
assert not allows((0, "issue", ";")) and not allows((128, "new", ""), (0, "issue", "ca.test"))
assert not allows((0, "issue", "ca.test; validationmethods=dns-01"))
assert [allows((0, "issue", "ca.test; accounturi=https://a/1"), accounts=[url]) for url in ("https://a/1", "https://a/2")] == [True, False]
assert caa.relevant("a.b.c", lambda at: [(0, "issue", at)] if at != "a.b.c" else [])[0] == "b.c"
print([each for each in "127.0.0.1 10.1.2.3 ::1 fd00::1 ::ffff:127.0.0.1 192.0.2.7 2001:db8::1".split() if addresses.is_public(each)])`;
    const cwd = join(__dirname, "..", "..", "host", "domains");
    expect(execFileSync("python3", ["-Bc", script], { cwd, encoding: "utf8" })).toBe("['192.0.2.7', '2001:db8::1']\n");
  });
});
