import type { RecordType } from "dns-packet";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { Resolver } from "../../lab/dns/resolver";
import { type Reply, Zones } from "../../lab/dns/zones";

let zones: Zones;
beforeEach(() => {
  vi.useFakeTimers();
  zones = new Zones();
});
afterEach(() => vi.useRealTimers());

const record = (name: string, content: string, type = "A") => ({ name, type, content, ttl: 60 });

function publish(...records: ReturnType<typeof record>[]) {
  zones.publish("example.test", records);
  vi.advanceTimersByTime(1000);
}

function ask(server: Zones | Resolver, name: string, type: RecordType = "A") {
  const { code, answers } = server.answer({ name, type }) as Reply;
  return code === "NOERROR" ? answers.map((answer) => ("data" in answer ? answer.data : undefined)) : code;
}

it("names a server for the apex of any .test zone, and for nothing below it", () => {
  expect(ask(zones, "any.test", "NS")).toEqual(["ns1.lab.test"]);
  expect(ask(zones, "ns1.lab.test")).toEqual(["192.0.2.53"]);
  expect(ask(zones, "ctf.any.test", "NS")).toBe("NXDOMAIN");
  expect(ask(zones, "example.org")).toBe("REFUSED");
});

it("serves a record a moment late, together with those kept by hand", () => {
  zones.publish("example.test", [record("a.example.test", "198.51.100.1")]);
  void zones.publishByHand("example.test", [record("b.example.test", '"hello"', "TXT")]);
  expect(ask(zones, "a.example.test")).toBe("NXDOMAIN");
  vi.advanceTimersByTime(1000);
  expect(ask(zones, "A.Example.test")).toEqual(["198.51.100.1"]);
  expect(ask(zones, "b.example.test", "TXT")).toEqual([["hello"]]);
});

it("uses a wildcard only where no closer name exists", () => {
  publish(record("*.a.example.test", "198.51.100.1"), record("note.a.example.test", "text", "TXT"));
  expect(ask(zones, "x.y.a.example.test")).toEqual(["198.51.100.1"]);
  expect(ask(zones, "a.example.test")).toEqual([]);
  expect(ask(zones, "note.a.example.test")).toEqual([]);
  expect(ask(zones, "x.note.a.example.test")).toBe("NXDOMAIN");
});

it("has a resolver that remembers a miss for half an hour", () => {
  const resolver = new Resolver(zones);
  expect(ask(resolver, "a.example.test", "AAAA")).toBe("NXDOMAIN");
  publish(record("a.example.test", "198.51.100.1"));
  vi.advanceTimersByTime(29 * 60_000);
  expect(ask(resolver, "a.example.test")).toBe("NXDOMAIN");
  vi.advanceTimersByTime(60_000);
  expect(ask(resolver, "a.example.test")).toEqual(["198.51.100.1"]);
});

it("has a resolver whose hits are fresh, even when another type is missing", () => {
  const resolver = new Resolver(zones);
  publish(record("a.example.test", "198.51.100.1"));
  expect(ask(resolver, "a.example.test", "AAAA")).toEqual([]);
  expect(ask(resolver, "a.example.test")).toEqual(["198.51.100.1"]);
  publish(record("a.example.test", "198.51.100.2"));
  expect(ask(resolver, "a.example.test")).toEqual(["198.51.100.2"]);
});
