import { afterEach, expect, it, vi } from "vitest";
import * as nameServers from "../../../clouds/dns/name-servers";
import { oldLabel } from "../../../spec/move";
import { parseSpec } from "../../../spec/parse";
import { awaitNameServers } from "../../../tenants/move/dns";
import type { MoveRun } from "../../../tenants/move/run";

const [OLD, NEW] = ["203.0.113.1", "203.0.113.2"];
const [CNAME, APEX, PINNED] = ["ctf.customer.example", "customer.example", "www.customer.example"];

afterEach(() => void vi.restoreAllMocks());

it("asks for a customer's records only where they do not follow the tenant's own", async () => {
  const server = { label: "main", role: "app", cloud: "linode" };
  const input = { name: "Acme", baseDomain: "hosted.example", servers: [server], domains: [CNAME, APEX, PINNED] };
  const spec = parseSpec(input, { env: {}, keyOptional: true });
  const notes: string[] = [];
  let rounds = 0;
  // The zone's name servers lag for one round, and the customer changes an address when asked to.
  vi.spyOn(nameServers, "servedAddresses").mockImplementation(async (_domain, name) => {
    if (name === "acme.hosted.example") rounds++;
    const isBehind = [APEX, PINNED].includes(name) ? !notes.join().includes(` ${name} `) : rounds < 2;
    return [{ address: isBehind ? OLD : NEW, ttl: 60 }];
  });
  const instance = (label: string) => ({ ipv4: label === oldLabel("main") ? OLD : NEW, ipv6: "2001:db8::1" });
  const session = { env: {}, note: (text: string) => notes.push(text) };
  const run = { operation: { spec }, labels: ["main"], state: { instance }, options: {}, session };

  await awaitNameServers(run as unknown as MoveRun);
  expect(notes.map((note) => note.split("\n").slice(1))).toEqual(
    [APEX, PINNED].map((name) => [`  ${name}  A  ${NEW}`, `  ${name}  AAAA  2001:db8::1`]),
  );
});
