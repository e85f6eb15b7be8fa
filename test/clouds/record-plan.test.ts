import { expect, it } from "vitest";
import type { RecordReply } from "../../clouds/dns/cloudflare";
import { isLeftToWildcard, planRecords } from "../../clouds/dns/record-plan";

const NAMES = ["vpn.acme.test", "acme.test", "*.acme.test"];
const MARK = "hiveforge tenant 8c7c0efb3f855524 of installation 3d75b4939546fd63";
const record = (name: string, changes = {}): RecordReply => ({
  ...{ id: name, name, type: "A", content: "192.0.2.1", ttl: 60, proxied: false, comment: MARK, tags: [] },
  ...{ settings: { ipv4_only: false }, ...changes },
});
const [vpn, apex, wildcard] = NAMES.map((name) => (changes?: object) => record(name, changes));
const recorded = (live: RecordReply[]) =>
  planRecords(NAMES, ["A"], undefined).flatMap((each) => (isLeftToWildcard(each, live) ? [] : [each.name]));

it.each([
  ["a new tenant", []],
  ["a tenant of release 0.1.0", [vpn!(), apex!(), wildcard!()]],
  ["a tenant that gains its app", [vpn!()]],
  ["a proxied app", [apex!({ proxied: true }), wildcard!({ ttl: 900 })]],
  ["a name that only ends alike", [apex!(), wildcard!(), record("myvpn.acme.test")]],
])("leaves the VPN's name to the wildcard for %s", (_, live) => {
  expect(recorded(live)).toEqual(NAMES.slice(1));
});

it.each([
  ["the wildcard is proxied", [apex!(), wildcard!({ proxied: true })]],
  ["the wildcard was deleted", [vpn!(), apex!()]],
  ["the wildcard points elsewhere", [vpn!(), apex!(), wildcard!({ content: "192.0.2.2" })]],
  ["it has a TXT record", [vpn!({ type: "TXT" })]],
  ["there is a record below it", [record("a.b.vpn.acme.test")]],
  ...[{ ttl: 1 }, { proxied: true }, { tags: ["a:b"] }, { settings: { ipv6_only: true } }]
    .concat([{ comment: `ours: ${MARK}` }, { comment: null }] as never[])
    .map((set): [string, RecordReply[]] => [`it has ${JSON.stringify(set)}`, [vpn!(set), apex!(), wildcard!()]]),
])("gives the VPN's name a record if %s", (_, live) => {
  expect(recorded(live)).toEqual(NAMES);
});
