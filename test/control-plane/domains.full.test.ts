import { describe, expect, it, onTestFinished } from "vitest";
import { describePostgres } from "../support/postgres";
import { BASE } from "../support/tenants";
import { SHARED_KEYS, dryRunService, specOf } from "./support";

async function race(env: Record<string, string>) {
  const { api, stop } = await dryRunService({ env });
  onTestFinished(stop);
  const order = (name: string, domain: string) => api.send("POST", "/tenants", specOf(name, { domains: [domain] }));
  const spellings = ["ctf.bücher.test", "CTF.xn--bcher-kva.test.", "ctf.BÜCHER.test", "ctf.xn--bcher-kva.test"];
  const answers = await Promise.all(spellings.map((domain, index) => order(`racer-${index}`, domain)));
  expect(answers.map(({ status }) => status).sort()).toEqual([202, 409, 409, 409]);
  const { slug } = answers.find(({ status }) => status === 202)!.body;
  expect(answers.find(({ status }) => status === 409)!.body.detail).toContain(`is a domain of the tenant ${slug}`);
  expect((await order("under", `www.${slug}.${BASE}`)).status).toBe(409);

  expect((await api.settled(slug)).status).toBe("ACTIVE");
  const name = spellings[3]!;
  expect(await api.get(`/tenants/${slug}/domains`)).toEqual({
    domains: [{ name, state: "unknown", records: [{ name, type: "CNAME", content: `${slug}.${BASE}` }] }],
  });
  expect((await api.get(`/tenants?search=${encodeURIComponent(spellings[0]!)}`)).tenants).toMatchObject([{ slug }]);

  await api.create("next");
  const take = async () => (await api.send("PATCH", "/tenants/next", { domains: [name] })).status;
  expect(await take()).toBe(409);
  await api.send("PATCH", `/tenants/${slug}`, { domains: null });
  await api.settled(slug);
  expect(await take()).toBe(202);
  await api.settled("next");
  await api.send("DELETE", "/tenants/next?backup=false");
  await api.settled("next");
  expect((await order("last", name)).status).toBe(202);
}

const TITLE = "goes to one of the orders that race for it, and is freed by an edit and by a destroy";

describe("a domain over HTTP, on the embedded database", () => it(TITLE, () => race({})));

describePostgres("a domain over HTTP, on PostgreSQL", (newDatabase) =>
  it(TITLE, async () => race({ ...SHARED_KEYS, HIVEFORGE_DATABASE_URL: (await newDatabase()).url })),
);
