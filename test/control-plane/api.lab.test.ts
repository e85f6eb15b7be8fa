import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { openLogFile } from "../../audit/locate";
import { run } from "../../core/process";
import { HIVEFORGE, newKey, scratch } from "../support/tenants";
import { Client, TOKEN, dryRunService, eventsIn, specOf } from "./support";

describe("the HTTP API, on the embedded database", () => {
  const failing = new Set(["doomed"]);
  let service: Awaited<ReturnType<typeof dryRunService>>;
  let api: Client;
  beforeAll(async () => {
    const failOn = (slug: string) => (failing.has(slug) ? [/app_https/] : []);
    service = await dryRunService({ jobs: 1, target: { mode: "dry-run", failOn }, env: { STRIPE_WEBHOOK_SECRET: "" } });
    ({ api } = service);
  });
  afterAll(() => service.stop());

  it("asks for the token on every route but two, all of which its document lists", async () => {
    const { paths } = await api.get("/openapi.json");
    const open: string[] = [];
    for (const [path, methods] of Object.entries<object>({ ...paths, "/openapi.json": { get: 1 }, "/x": { get: 1 } })) {
      for (const method of Object.keys(methods)) {
        for (const authorization of ["", `Bearer ${TOKEN}x`, `Basic ${TOKEN}`]) {
          const { status } = await api.send(method.toUpperCase(), path, undefined, { authorization });
          if (status !== 401) open.push(`${path} ${status}`);
        }
      }
    }
    expect([...new Set(open)]).toEqual(["/healthz 200", "/billing/webhook 503"]);
    const body = paths["/tenants"].post.requestBody.content["application/json"].schema;
    expect(body.required).toEqual(["name", "baseDomain"]);
    expect(Object.keys(paths["/tenants/{slug}"]).sort()).toEqual(["delete", "get", "patch", "put"]);
  });

  it.each([
    ["bad JSON", 400, "POST", "/tenants", '{"serverSecret": hunter2hunter2}'],
    ["no body", 400, "POST", "/tenants", ""],
    ["what is not UTF-8", 400, "POST", "/tenants", Buffer.from('{"name":"Caf\xe9"}', "latin1")],
    ["a body over 1 MB", 413, "POST", "/tenants", JSON.stringify({ name: "x".repeat(2 ** 20) })],
    ["what is not a mapping", 422, "POST", "/tenants", "[]"],
    ["an unknown tenant", 404, "GET", "/tenants/nobody/status", undefined],
    ["its stream", 404, "GET", "/tenants/nobody/events", undefined],
    ["a path as a slug", 404, "GET", "/tenants/..%2F..%2Fx/audit", undefined],
    ["a NUL", 400, "GET", "/tenants?search=%00", undefined],
    ["a broken URL", 400, "GET", "/tenants/%zz", undefined],
    ["too long a page", 400, "GET", "/tenants?limit=201", undefined],
    ["an unknown route", 404, "GET", "/nothing", undefined],
  ])("answers %s with a %i problem", async (_what, status, method, path, body) => {
    const answer = await api.send(method, path, body);
    expect(answer.headers.get("content-type")).toMatch(/^application\/problem\+json/);
    expect([answer.status, answer.body]).toMatchObject([status, { type: "about:blank", status }]);
    expect(answer.text).not.toContain("hunter2");
  });

  it("names each bad key, and reads no file for a spec", async () => {
    const spec = specOf("Bad", { sshPort: 0, tier: "gold", colour: 1, authorized_key: `${newKey().path}.pub` });
    const { status, body } = await api.send("POST", "/tenants", spec);
    expect(status).toBe(422);
    const paths = body.problems.map(({ path }: { path: string }) => path);
    expect(paths.sort()).toEqual(["authorizedKey", "colour", "sshPort", "tier"]);
    expect((await api.get("/tenants")).tenants).toEqual([]);
  });

  it("runs a spec once, however often it comes, and refuses another under its slug", async () => {
    const answers = await Promise.all([1, 2, 3].map(() => api.send("POST", "/tenants", specOf("Acme"))));
    expect(answers.map(({ status }) => status)).toEqual([202, 202, 202]);
    const status = await api.settled("acme");
    expect(status).toMatchObject({ status: "ACTIVE", url: "https://acme.ctfhive.test", error: null });
    const { phases, probes } = status.servers[0]!;
    expect(phases.map(({ status, startedAt, finishedAt }) => [status, !!startedAt, !!finishedAt])).toEqual(
      Array(7).fill(["ok", true, true]),
    );
    expect(probes.map(({ name }) => name)).toContain("app_https");

    const respelled = `\uFEFF{"base_domain": "CTFHIVE.test", "tier": "standard", "name": "Acme"}`;
    expect((await api.send("POST", "/tenants", respelled)).status).toBe(200);
    expect((await api.send("PUT", "/tenants/acme", specOf("Acme"))).status).toBe(200);
    expect((await api.send("POST", "/tenants", specOf("Acme", { tier: "pro" }))).status).toBe(409);
    expect((await api.send("POST", "/tenants/acme/retry")).status).toBe(409);
    expect(await api.runs("acme")).toBe(1);
  });

  it("streams events as they come, from where the reader left off", async () => {
    const { lastEvent } = await api.status("acme");
    const headers = { authorization: `Bearer ${TOKEN}`, "last-event-id": `${lastEvent - 1}` };
    const stream = await fetch(`${api.url}/tenants/acme/events`, { headers });
    expect((await api.send("PUT", "/tenants/acme", specOf("Acme Ltd"))).status).toBe(202);
    let text = "";
    for await (const chunk of stream.body!.pipeThrough(new TextDecoderStream())) {
      text += chunk;
      if (eventsIn(text).filter((event) => "status" in event && event.status === "ACTIVE").length === 2) break;
    }
    const all = await api.events("acme");
    expect(all.map(({ id }) => id)).toEqual(all.map((_, index) => index + 1));
    expect(eventsIn(text)).toEqual(all.slice(lastEvent - 1));
    expect((await api.status("acme")).name).toBe("Acme Ltd");
  });

  it("refuses at once an edit that would lose a disk", async () => {
    const moved = specOf("Acme Ltd", { servers: [{ region: "eu-west" }] });
    const { status, body } = await api.send("PUT", "/tenants/acme", moved);
    expect([status, body.detail]).toEqual([422, expect.stringContaining("?allowReplace=all-in-one")]);
    expect((await api.send("PUT", "/tenants/acme", specOf("Acme", { slug: "other" }))).status).toBe(422);
    expect((await api.send("PUT", "/tenants/acme?allowReplace=all-in-one", moved)).status).toBe(202);
    await api.settled("acme");
  });

  it("drops a server only when it is named, and keeps the region of one whose spec names none", async () => {
    const put = (servers: object[], query = "") =>
      api.send("PUT", `/tenants/acme${query}`, specOf("Acme Ltd", { servers }));
    expect((await put([{}, { role: "vpn" }])).status).toBe(202);
    await api.settled("acme");
    expect((await put([{}])).body.detail).toMatch(/^servers\[vpn\]: .* pass \?allowReplace=vpn\.$/);
    expect((await put([{}], "?allowReplace=vpn")).status).toBe(202);
    await api.settled("acme");
    expect((await api.get("/tenants/acme")).servers).toMatchObject([{ label: "all-in-one", region: "eu-west" }]);
  });

  it("shows the failing step, and runs again on request", async () => {
    expect(await api.create("Doomed")).toMatchObject({
      status: "ROLLED_BACK",
      error: { phase: "healthcheck", step: "app_https", output: expect.stringContaining("told to fail") },
    });
    failing.clear();
    expect((await api.send("POST", "/tenants/doomed/retry")).status).toBe(202);
    expect(await api.settled("doomed")).toMatchObject({ status: "ACTIVE", error: null });
  });

  it("destroys a tenant once it is unprotected, and can build it anew", async () => {
    await api.create("Kept", { protect: true });
    expect((await api.send("DELETE", "/tenants/kept")).status).toBe(409);
    await api.send("PUT", "/tenants/kept", specOf("Kept"));
    await api.settled("kept");
    expect((await api.send("DELETE", "/tenants/kept")).status).toBe(202);
    expect(await api.settled("kept")).toMatchObject({ status: "DESTROYED", servers: [] });
    expect((await api.send("DELETE", "/tenants/kept")).status).toBe(200);
    expect((await api.send("PUT", "/tenants/kept", specOf("Kept"))).status).toBe(409);
    expect((await api.create("Kept", { tier: "solo" })).status).toBe("ACTIVE");
  });

  it("tears down what has expired, unless it is protected", async () => {
    for (const name of ["Old but protected", "Old"]) await api.create(name, { protect: name !== "Old" });
    const expiresAt = new Date(Date.now() + 5000).toISOString();
    const guarded = specOf("Old but protected", { expiresAt, protect: true });
    await Promise.all([
      api.send("PUT", "/tenants/old-but-protected", guarded),
      api.send("PUT", "/tenants/old", specOf("Old", { expiresAt })),
    ]);
    await api.until("old", ({ status }) => status === "DESTROYED");
    expect(await api.settled("old-but-protected")).toMatchObject({ status: "ACTIVE", expiresAt, job: null });
    const { text } = await api.send("GET", "/metrics");
    expect(text).toContain('hiveforge_tenants_in_trouble{reason="expired_but_protected"} 1');
    expect(text).toContain('hiveforge_tenants{status="DESTROYED"} 1');

    expect((await api.send("POST", "/tenants", guarded)).status).toBe(200);
    expect((await api.send("PUT", "/tenants/old-but-protected", { ...guarded, tier: "pro" })).status).toBe(202);
    expect(await api.settled("old-but-protected")).toMatchObject({ tier: "pro", error: null });
    expect((await api.send("POST", "/tenants", specOf("Old", { expiresAt }))).status).toBe(422);
  });

  it.each([
    ["2020-01-01", /is in the past/],
    ["0027-03-04", /is in the year 27/],
    ["03/04/2031", /is ambiguous/],
  ])("refuses the expiry %s, for a new tenant and for one that is there", async (expiresAt, message) => {
    const before = await api.status("acme");
    for (const [method, path, name] of [
      ["POST", "/tenants", "Late"],
      ["PUT", "/tenants/acme", "Acme Ltd"],
    ] as const) {
      const { status, body } = await api.send(method, path, specOf(name, { expiresAt }));
      expect([status, body.problems]).toEqual([422, [{ path: "expiresAt", message: expect.stringMatching(message) }]]);
    }
    expect([await api.status("acme"), (await api.send("GET", "/tenants/late")).status]).toEqual([before, 404]);
  });

  it("lists in pages, and searches for text as text", async () => {
    const name = "<script>alert(1)</script> | @everyone 100%";
    await api.create(name);
    const slugs: string[] = [];
    for (let after: string | null = ""; after !== null;) {
      const page = await api.get(`/tenants?limit=4&after=${after}`);
      slugs.push(...page.tenants.map(({ slug }: { slug: string }) => slug));
      after = page.next;
    }
    expect(slugs).toEqual(["acme", "doomed", "kept", "old", "old-but-protected", expect.stringMatching(/^script-/)]);
    expect((await api.get("/tenants?search=%25")).tenants).toMatchObject([{ name }]);
    expect(await api.get("/tenants?search=OLD&status=ACTIVE")).toMatchObject({
      tenants: [{ slug: "old-but-protected" }],
      counts: { ACTIVE: 1, DESTROYED: 1, FAILED: 0 },
    });
  });

  it("finds a name without its accents, and a host name", async () => {
    await api.create("Café Zürich", { slug: "cz" });
    for (const search of ["cafe zurich", "cz.ctfhive.test"]) {
      expect(await api.get(`/tenants?search=${search}`)).toMatchObject({ tenants: [{ slug: "cz" }], total: 1 });
    }
  });

  it("previews an edit, and stores nothing of it", async () => {
    const preview = (body: object) => api.send("POST", "/tenants/cz/preview", body);
    const before = await api.send("GET", "/tenants/cz");
    const { body, text } = await preview({ patch: { tier: "pro", app: { secretEnv: { KEY: "hunter2hunter2" } } } });
    expect(body).toMatchObject({ status: "update", etag: before.headers.get("etag") });
    expect(body.changes).toContainEqual({ path: "tier", before: '"standard"', after: '"pro"' });
    expect(text).not.toContain("hunter2");
    expect((await preview({ spec: before.body })).body).toMatchObject({ status: "unchanged", changes: [] });
    const patch = { servers: [{ region: "eu-west" }] };
    const loss = { needsAllowReplace: ["all-in-one"], dangers: [{ kind: "replaced" }] };
    expect((await preview({ patch })).body).toMatchObject({ status: "refused", ...loss });
    expect((await preview({ patch, allowReplace: ["all-in-one"] })).body).toMatchObject({ status: "update", ...loss });
    expect([(await preview({})).status, (await preview({ patch: { tier: "gold" } })).status]).toEqual([400, 422]);
    expect((await api.send("GET", "/tenants/cz")).text).toBe(before.text);
  });

  it("has no logs and no releases in a dry run", async () => {
    expect(await api.get("/tenants/cz/logs?since=10m")).toMatchObject({
      lines: [],
      services: expect.arrayContaining(["caddy"]),
    });
    expect((await api.send("GET", "/tenants/cz/logs?since=yesterday")).status).toBe(400);
    expect(await api.get("/tenants/cz/releases")).toEqual({ releases: [] });
    expect((await api.send("POST", "/tenants/cz/rollback", {}, { "if-match": '"99"' })).status).toBe(412);
    expect((await api.send("POST", "/tenants/cz/rollback")).status).toBe(422);
  });

  it("lets the command make and revoke a token while it has the database", async () => {
    const env = { PATH: process.env.PATH, HIVEFORGE_HOME: service.home, HIVEFORGE_ACTOR: "zoë@ops" };
    const token = (...words: string[]) => run([...HIVEFORGE, "token", ...words, "--dry-run"], { env });
    const ann = new Client(api.url, (await token("create", "ann", "--access", "full")).trim());
    expect((await ann.get("/tokens")).tokens).toMatchObject([{ name: "api" }, { name: "ann", createdBy: "zoë@ops" }]);
    await token("revoke", "ann");
    expect((await ann.send("GET", "/tenants")).status).toBe(401);
  });

  it("gives a damaged log a row for each line, and a download that can be verified alone", async () => {
    const path = join(service.home, "dry-run", "audit", "cz.jsonl");
    const lines = readFileSync(path, "utf8").trim().split("\n");
    const downloaded = async () => {
      const copy = join(scratch(), "cz (1).jsonl");
      writeFileSync(copy, (await api.send("GET", "/tenants/cz/audit.jsonl?checkpoint=true")).text);
      return (await openLogFile(copy, { HIVEFORGE_HOME: service.home })).verifyChain();
    };
    expect(await downloaded()).toMatchObject({ verdict: "intact", records: lines.length });
    const withSeq = (seq: string) => lines.with(20, lines[20]!.replace('"seq":20', `"seq":${seq}`));
    const damages: [string[], object][] = [
      [lines.toSpliced(20, 1), { seq: 21 }],
      [lines.toSpliced(20, 0, "a note"), { kind: "unreadable", text: "a note" }],
      [withSeq("20.5"), { seq: 20.5 }],
      [withSeq("1e999"), { kind: "unreadable" }],
    ];
    for (const [damaged, row] of damages) {
      writeFileSync(path, `${damaged.join("\n")}\n`);
      const { verdict, records, offset, total } = await api.get("/tenants/cz/audit?offset=18&limit=5");
      expect([verdict.badIndex, records[verdict.badIndex - offset], total]).toMatchObject([20, row, damaged.length]);
      const last = await api.get(`/tenants/cz/audit?offset=${total - 5}&limit=5`);
      expect([last.records.at(-1).seq, last.next]).toEqual([lines.length - 1, null]);
      expect(await downloaded()).toMatchObject({ badIndex: 20, message: expect.stringContaining("(line 22)") });
    }
    writeFileSync(path, `${lines.slice(0, -1).join("\n")}\n`);
    expect((await downloaded()).verdict).toBe("truncated");
  });

  it("pages the audit log, exports it as it is, and says when it has been altered", async () => {
    const path = join(service.home, "dry-run", "audit", "acme.jsonl");
    const text = readFileSync(path, "utf8");
    expect((await api.send("GET", "/tenants/acme/audit.jsonl")).text).toBe(text);
    expect(await api.get("/tenants/acme/audit?after=1&limit=2")).toMatchObject({
      verdict: { ok: true, records: text.trim().split("\n").length },
      records: [{ seq: 2 }, { seq: 3 }],
      next: 3,
    });
    writeFileSync(path, text.replace('"started"', '"stopped"'));
    expect((await api.get("/tenants/acme/audit")).verdict).toMatchObject({ ok: false, verdict: "altered" });
  });

  it("keeps a spec's secrets out of its answers, its log and every file", async () => {
    const secret = "s3cret-of-a-customer";
    await api.create("Private", { serverSecret: secret, app: { secretEnv: { KEY: secret }, env: { COPY: secret } } });
    const texts = [service.lines.join()];
    for (const end of ["", "/status", "/events?follow=false", "/audit", "/../../metrics", "/.."]) {
      texts.push((await api.send("GET", `/tenants/private${end}`)).text);
    }
    const files = readdirSync(service.home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const holding = (text: string) =>
      files.filter((file) => readFileSync(join(file.parentPath, file.name)).includes(text));
    expect(holding("private.ctfhive.test").some(({ parentPath }) => parentPath.includes("pg_wal"))).toBe(true);
    expect([holding(secret), holding(TOKEN), texts.filter((text) => text.includes(secret))]).toEqual([[], [], []]);
  });

  it("takes back what it shows, and a mask nowhere else", async () => {
    const shown = await api.get("/tenants/private");
    expect(shown.serverSecret).toBe("[redacted]");
    expect((await api.send("PUT", "/tenants/private", shown)).status).toBe(200);
    expect((await api.send("PUT", "/tenants/private", { ...shown, tier: "pro" })).status).toBe(202);
    const secret = "s3cret-of-a-customer";
    const whole = { tier: "pro", serverSecret: secret, app: { secretEnv: { KEY: secret }, env: { COPY: secret } } };
    await api.settled("private");
    // Only the spec that is stored is no change.
    expect((await api.send("PUT", "/tenants/private", specOf("Private", whole))).status).toBe(200);

    const paths = async (...request: Parameters<Client["send"]>) =>
      (await api.send(...request)).body.problems.map(({ path }: { path: string }) => path);
    const copy = { ...shown, slug: "copy" };
    expect(await paths("POST", "/tenants", copy)).toEqual(["serverSecret", "app.env.COPY", "app.secretEnv.KEY"]);
    const more = { ...shown, registryPassword: "[redacted]" };
    expect(await paths("PUT", "/tenants/private", more)).toEqual(["registryPassword"]);
  });

  it("takes back a spec that has grown past the limit of a body, and no other that is so large", async () => {
    const compose = `x-long: &long ${"x".repeat(600_000)}\nx-again: *long\nservices: {web: {image: a, ports: ["8000:80"]}}`;
    await api.create("Wide", { app: { compose } });
    const { text, body } = await api.send("GET", "/tenants/wide");
    expect(text.length).toBeGreaterThan(2 ** 20);
    expect((await api.send("PUT", "/tenants/wide", text)).status).toBe(200);
    expect((await api.send("PUT", "/tenants/acme", { ...body, slug: "acme" })).status).toBe(413);
  });

  it("gives each of the orders that come together its own answer and its own job", async () => {
    const specs = [specOf("Zeta"), specOf("Beta"), specOf("Beta", { tier: "pro" }), specOf("Beta", { tier: "solo" })];
    const answers = await Promise.all(specs.map((spec) => api.send("POST", "/tenants", spec)));
    expect(answers.map(({ status }) => status).sort()).toEqual([202, 202, 409, 409]);
    for (const [index, { status, text }] of answers.entries()) {
      if (status === 202)
        expect({ tier: "standard", ...specs[index] }).toMatchObject({
          name: JSON.parse(text).name,
          tier: JSON.parse(text).tier,
        });
    }
    for (const slug of ["zeta", "beta"])
      expect([(await api.settled(slug)).status, await api.runs(slug)]).toEqual(["ACTIVE", 1]);
  });

  it("refuses a second service on its folder", async () => {
    const second = dryRunService({ env: { HIVEFORGE_HOME: service.home } });
    await expect(second).rejects.toThrow(/in use by another `hiveforge serve` \(process \d+/);
    await expect(dryRunService({ templates: scratch() })).rejects.toThrow(/is not a folder with solo.yaml/);
  });
});
