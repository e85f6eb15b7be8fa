import { expect, it } from "vitest";
import { fetchSite } from "../../tenants/check/site";
import { TlsSessions } from "../../tenants/check/tls-sessions";
import { certificate, standIn } from "../control-plane/health-support";

it("takes a status under 500 for up, and no certificate that is untrusted, expired or for another name", async () => {
  const [good, expired] = [await certificate(), await certificate(-1)];
  const [site, old] = [await standIn(good), await standIn(expired)];
  const sessions = new TlsSessions();
  const fetch = (origin: string, ca?: string) => fetchSite({ origin, path: "/", ca }, { sessions });
  site.next.push(401, 503);
  expect(await fetch(site.origin, good.cert)).toEqual({ answered: true, status: 401, certificate: expect.any(Object) });
  expect(await fetch(site.origin, good.cert)).toMatchObject({ problem: `${site.origin} answers 503.` });
  expect(await fetch(site.origin)).toMatchObject({ answered: false, problem: expect.stringContaining("self-signed") });
  expect((await fetch(site.origin.replace("127.0.0.1", "localhost"), good.cert)).problem).toContain(
    "localhost. is not",
  );
  expect(await fetch(old.origin, expired.cert)).toMatchObject({
    answered: true,
    problem: expect.stringContaining("expired"),
  });
});

it("resumes a session, and still reaches a site that speaks only TLS 1.3", async () => {
  const identity = await certificate();
  const [usual, strict] = [await standIn(identity), await standIn({ ...identity, minVersion: "TLSv1.3" })];
  const sessions = new TlsSessions();
  for (let n = 0; n < 1000; n++) sessions.set(`${n}`, { session: Buffer.of(), certificate: { from: 0, until: 0 } });
  for (const { origin } of [usual, usual, strict]) {
    const fetched = await fetchSite({ origin, path: "/", ca: identity.cert }, { sessions });
    expect(fetched).toEqual({ answered: true, status: 200, certificate: expect.any(Object) });
  }
  expect(usual.resumed).toEqual([false, true]);
});

it("ends a session with its certificate, and within a second for each site", () => {
  const sessions = new TlsSessions();
  for (let n = 1; n <= 60; n++)
    sessions.set(`${n}`, { session: Buffer.of(), certificate: { from: 0, until: n * 10_000 } }, 0);
  const lasts = (key: string, ms: number) => sessions.get(key, ms) !== undefined;
  expect([lasts("1", 9_000), lasts("1", 10_000), lasts("60", 29_000), lasts("60", 60_000)]).toEqual([
    true,
    false,
    true,
    false,
  ]);
});
