import { Readable } from "node:stream";
import { expect, it } from "vitest";
import { Retries } from "../../control-plane/cost/retries";
import { inApiTerms, problemsInApiTerms } from "../../control-plane/fleet/api-terms";
import { readRemoteRequest } from "../../control-plane/fleet/intake";
import { newestLines } from "../../control-plane/inspect/newest-lines";
import { specChanges } from "../../control-plane/inspect/spec-changes";
import { refusalToRead } from "../../control-plane/tokens/access";
import { specForReader } from "../../spec/mask-by-name";
import type { InputError } from "../../core/errors";
import { REPAIR } from "../../tenants/check/findings";
import { notBuilt } from "../../tenants/logins";

const specOf = (more: object) => readRemoteRequest({ name: "A", baseDomain: "example.com", ...more }, {}, true).spec;

it("lists a secret that changes, and shows it on neither side", () => {
  const [old, fresh] = ["the-old-secret", "the-new-secret"];
  const before = specOf({ app: { secretEnv: { KEY: old }, env: { WAS_PLAIN: fresh } } });
  const after = specOf({ app: { secretEnv: { KEY: fresh }, env: { COPY: old } }, servers: [{ region: "eu-west" }] });
  expect(specChanges(before, after)).toEqual(
    expect.arrayContaining([
      { path: "app.secretEnv.KEY", before: '"[redacted]"', after: '"[redacted]"' },
      { path: "app.env.WAS_PLAIN", before: '"[redacted]"', after: null },
      { path: "app.env.COPY", before: null, after: '"[redacted]"' },
      { path: "servers[all-in-one].region", before: expect.any(String), after: '"eu-west"' },
    ]),
  );
  expect([specChanges(before, after).length, specChanges(after, after)]).toEqual([4, []]);
});

it("keeps the newest lines of a log, within a number and a size", async () => {
  const of = (texts: string[], limit: number) =>
    newestLines(Readable.from(texts.map((text) => ({ time: "", service: "web", text }))), limit);
  expect(await of(["a", "b", "c"], 2)).toMatchObject({ lines: [{ text: "b" }, { text: "c" }], truncated: true });
  expect((await of(["a", "b"], 2)).truncated).toBe(false);
  const { lines, truncated } = await of(Array(300).fill("x".repeat(20_000)), 2000);
  expect([lines.length, lines[0]?.text.length, truncated]).toEqual([124, 8001, true]);
});

it("asks for a price at a growing interval, and anew once it has been known", () => {
  const retries = new Retries();
  const minutes = Array.from({ length: 1500 }, (_, minute) => minute);
  const asked = minutes.filter((minute) => retries.due(["a"], minute * 60_000).length > 0);
  expect(asked).toEqual([0, 2, 6, 14, 30, 62, 126, 254, 510, 870, 1230]);
  expect([retries.due([], 9e7), retries.due(["a"], 9e7)]).toEqual([[], ["a"]]);
});

it("closes a route that nobody has listed to a read-only token", () => {
  expect(refusalToRead("GET", "/tenants/:slug/new")).toMatch(/read-only/);
  expect(refusalToRead("HEAD", "/tenants/:slug/status")).toBeUndefined();
});

it("hides from a reader the passwords that a spec has as plain values", () => {
  const environment = ["MODE=live", "DB_PASSWORD=hunter2 x", "URL=pg://u:hunter2@db/x"];
  const web = { image: "web:1", ports: ["80:80"], environment };
  const { app } = specForReader(specOf({ app: { env: { API_KEY: "hunter2" }, compose: { services: { web } } } }));
  expect([app.env, app.compose?.services]).toMatchObject([
    { API_KEY: "[redacted]" },
    { web: { image: "web:1", environment: ["MODE=live", "DB_PASSWORD=[redacted]", "URL=pg://u:[redacted]@db/x"] } },
  ]);
});

it("names no flag in a spec's problems", () => {
  let problems: InputError["problems"] = [];
  try {
    readRemoteRequest({}, {}, false);
  } catch (error) {
    problems = problemsInApiTerms((error as InputError).problems);
  }
  expect(problems.map(({ path }) => path).sort()).toEqual(["authorizedKey", "baseDomain", "name"]);
  expect(JSON.stringify(problems)).not.toMatch(/--|~\/.ssh/);
});

it.each([
  [REPAIR, "Repair the tenant."],
  [notBuilt("a").message, "tenant: a did not get that far. Its status shows where it stopped."],
  ["It is down. `hiveforge up --repair` puts it right.", "It is down. A repair puts it right."],
  ["`hiveforge up FILE --allow-replace web` builds one.", "an edit with ?allowReplace=web builds one."],
  ["--to: Release 9 is not kept.", "to: Release 9 is not kept."],
  ["npm ci --force failed in `make`", "npm ci --force failed in `make`"],
])("rewords %s", (text, reworded) => {
  expect([inApiTerms(text), inApiTerms(reworded)]).toEqual([reworded, reworded]);
});
