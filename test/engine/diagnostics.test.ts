import { describe, expect, it } from "vitest";
import { type Diagnostic, describeErrors } from "../../engine/diagnostics";
import { eventIn, previewIn } from "../../engine/events";
import { resourceChanges } from "../../tenants/preview/resources";
import { cloudSubjectOf } from "../../tenants/stack/state";

const urnOf = (type: string, name: string) =>
  `urn:pulumi:acme::hiveforge::hiveforge:index:Tenant$${type}::tenant-${name}`;
const SERVER = urnOf("hcloud:index/server:Server", "app");
const FIREWALL = urnOf("linode:index/firewall:Firewall", "app");
const RECORD = urnOf("cloudflare:index/dnsRecord:DnsRecord", "vpn-A");
const LOGGED = "  sdk-v2/provider2.go:571: sdk.helper_schema: no room (resource_unavailable): provider=hcloud@1.39.1\n";
const LISTED = "1 error occurred:\n\t* no room (resource_unavailable)\n\n\n";
const REQUEST = `POST "https://api.cloudflare.com/client/v4/zones/z/dns_records": 400 Bad Request {"success":false,"errors":[{"code":81045,"message":"Record quota exceeded."}],"messages":[],"result":null}`;
const NO_ROOM = "hetzner instance app: no room (resource_unavailable)";

// The forms are those that the official plugins gave against the lab's APIs.
describe("a plugin's error", () => {
  it.each([
    [SERVER, [LOGGED, LISTED], NO_ROOM],
    [SERVER, [LOGGED, `1 error occurred:\n\t* updating ${SERVER}: ${LISTED}\n\n`], NO_ROOM],
    [SERVER, [LOGGED, `deleting ${SERVER}: ${LISTED}`], NO_ROOM],
    [SERVER, [LOGGED], NO_ROOM],
    [SERVER, ["2 errors occurred:\n\t* one\n\t* two\n\n"], "hetzner instance app: one\ntwo"],
    [
      FIREWALL,
      ["[ERROR] [400] Too many: Failed to Create Firewall\n", "Failed to Create Firewall: [400] Too many\n"],
      "linode firewall app: Failed to Create Firewall: [400] Too many",
    ],
    [
      RECORD,
      [`[ERROR] ${REQUEST}: failed to make http request\n`, `failed to make http request: ${REQUEST}\n`],
      "cloudflare record vpn-A: POST /zones/z/dns_records answered 400: Record quota exceeded. (code 81045)",
    ],
    [urnOf("command:remote:Command", "app-tls"), ["[ERROR] 1 error occurred: * x\n"], "[ERROR] 1 error occurred: * x"],
  ])("is said once and plainly, in a run and in a preview (%#)", (urn, messages, said) => {
    const diagnostics = [
      ...messages.map((message) => ({ severity: "error", urn, message })),
      { severity: "error", message: "update failed\n" },
    ];
    const events = diagnostics.map((diagnosticEvent) => eventIn(JSON.stringify({ diagnosticEvent })));
    expect(describeErrors(events as Diagnostic[], cloudSubjectOf)).toEqual([said]);
    expect(describeErrors(previewIn(JSON.stringify({ diagnostics })).diagnostics, cloudSubjectOf)).toEqual([said]);
  });
});

describe("a preview's diff", () => {
  const diffOf = (urn: string, before: Record<string, unknown>, after: Record<string, unknown>) =>
    resourceChanges([{ op: "update", urn, oldState: { inputs: before }, newState: { inputs: after } }], "tenant")[0]
      ?.diff;

  it("holds no default of a provider, no empty value and no list's order", () => {
    const before = { __meta: "{}", rules: [{ port: "22", to: [] }], tags: ["b", "a"], type: "small" };
    const after = {
      __defaults: ["watchdogEnabled"],
      rules: [{ __defaults: ["note"], note: "none", port: "22" }],
      tags: ["a", "b"],
      type: "large",
      watchdogEnabled: true,
    };
    expect(diffOf(SERVER, before, after)).toBe("-type: small\n+type: large");
  });

  it("does not show a default that an ignored input has kept", () => {
    const defaulted = { __defaults: ["watchdogEnabled"], type: "small", watchdogEnabled: true };
    const kept = { __defaults: [], type: "large", watchdogEnabled: true };
    expect(diffOf(SERVER, defaulted, kept)).toBe("-type: small\n+type: large");
    expect(diffOf(SERVER, kept, defaulted)).toBe("-type: large\n+type: small");
  });

  it("does not show a record's settings from the console as changes", () => {
    const after = { content: "192.0.2.2", tags: ["a:b"], ttl: 900 };
    expect(diffOf(RECORD, { content: "192.0.2.1", ttl: 60 }, after)).toBe("-content: 192.0.2.1\n+content: 192.0.2.2");
  });
});
