import { generateKeyPairSync } from "node:crypto";
import { existsSync } from "node:fs";
import { beforeEach, describe, expect, it, vi } from "vitest";
import { openTenantLog } from "../../audit/locate";
import { InputError } from "../../core/errors";
import { labHome } from "../../lab";
import { destroyTenant } from "../../tenants/destroy";
import { tenantCredentials } from "../../tenants/logins";
import { provision as provisionParsed } from "../../tenants/provision";
import { listTenants, tenantStatus } from "../../tenants/status";
import { ACME, Capture, tenantResult, workspace } from "./support";

vi.mock("../../tenants/provision", () => ({ provision: vi.fn() }));
vi.mock("../../tenants/destroy", () => ({ destroyTenant: vi.fn() }));
vi.mock("../../tenants/status", () => ({ tenantStatus: vi.fn(), listTenants: vi.fn() }));
vi.mock("../../tenants/logins", () => ({ tenantCredentials: vi.fn() }));

const KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB";
const UP = ["up", ACME, "--authorized-key", KEY];
const LEFTOVER = { cloud: "linode", kind: "firewall", id: "9001", label: "hf-acme" };
const FAILURE = {
  ...{ message: "The app did not start.", server: "web", phase: "services", step: "compose-up" },
  ...{ command: "docker compose up -d", output: "\x1b[2Jno such image\r\n" },
};
const provision = vi.mocked(provisionParsed);
const destroy = vi.mocked(destroyTenant);

beforeEach(() => {
  vi.resetAllMocks();
  provision.mockResolvedValue(tenantResult());
  destroy.mockResolvedValue(tenantResult({ status: "DESTROYED", url: null, servers: [] }));
});

describe("up", () => {
  it("ends with the URL, the chain's verdict, the records to make and the way to the credentials", async () => {
    const manualRecords = [{ name: "acme-training.ctfhive.test", type: "A" as const, content: "192.0.2.7" }];
    provision.mockResolvedValue(tenantResult({ manualRecords }));
    const { code, out } = await workspace().run(UP);
    expect(code).toBe(0);
    expect(out).toMatch(/URL +https:\/\/acme-training.ctfhive.test/);
    expect(out).toContain("intact, 42 records");
    expect(out).toMatch(/acme-training.ctfhive.test +A +192.0.2.7/);
    expect(out).toContain("hiveforge credentials acme-training\n");
  });

  it("hands its flags to the library", async () => {
    const { run, write } = workspace();
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const operatorKey = privateKey.export({ type: "sec1", format: "pem" }).toString();
    const flags = "--no-rollback --repair --rename --allow-replace a --allow-replace b --audit-log /x.jsonl --cap 90";
    await run([...UP, ...flags.split(" "), "--ssh-key", write("key", operatorKey)]);
    expect(provision).toHaveBeenCalledWith(
      expect.objectContaining({ spec: expect.objectContaining({ name: "Acme Training", wallClockCapSeconds: 90 }) }),
      expect.objectContaining({
        ...{ rollback: false, repair: true, rename: true, allowReplace: ["a", "b"] },
        ...{ auditLog: "/x.jsonl", operatorKey },
      }),
      "file",
    );
  });

  it.each([
    [[], "LINODE_API_TOKEN"],
    [["--cloud", "hetzner"], "HCLOUD_TOKEN"],
  ])("with %j passes --token as %s, warns and never prints it", async (flags, variable) => {
    const tenant = ["--name", "Acme", "--base-domain", "a.test", "--authorized-key", KEY];
    const { out, err } = await workspace().run(["up", ...tenant, ...flags, "--token", "t0k3n"]);
    expect(provision.mock.calls[0]![1]!.env![variable]).toBe("t0k3n");
    expect(err).toContain(`can see a command line. Set $${variable}`);
    expect(out + err).not.toContain("t0k3n");
  });

  it.each([
    ["ROLLED_BACK", "--no-rollback"],
    ["FAILED", "hiveforge destroy acme-training"],
  ] as const)("shows the step, its command and output, and what follows %s", async (status, advice) => {
    provision.mockResolvedValue(tenantResult({ status, error: FAILURE }));
    const { code, out, err } = await workspace().run([...UP, "--destroy"]);
    expect({ code, out }).toEqual({ code: 1, out: "" });
    for (const part of [status, "compose-up", "│ docker compose up -d\n", "│ no such image\n", advice]) {
      expect(err).toContain(part);
    }
    expect(destroy).not.toHaveBeenCalled();
  });

  it("exits 3 and names what is left", async () => {
    provision.mockResolvedValue(tenantResult({ status: "ROLLED_BACK", error: FAILURE, leftovers: [LEFTOVER] }));
    const { code, err } = await workspace().run(UP);
    expect(code).toBe(3);
    expect(err).toMatch(/linode +firewall +9001 +hf-acme/);
  });

  it("fails if the log does not verify", async () => {
    provision.mockResolvedValue(tenantResult({ audit: { path: "/log", ok: false, records: 3, verdict: "altered" } }));
    expect(await workspace().run(UP)).toMatchObject({ code: 1, err: expect.stringContaining("altered") });
  });

  it("keeps standard output for the result with --json, and shows a warning once", async () => {
    provision.mockImplementation(async (_input, options) => {
      options!.onProgress!({ type: "warning", message: "no wildcard" });
      return tenantResult({ warnings: ["no wildcard", "reboot due"] });
    });
    const { out, err } = await workspace().run([...UP, "--json"]);
    expect(JSON.parse(out)).toEqual(tenantResult({ warnings: ["no wildcard", "reboot due"] }));
    expect(err.match(/warning: .*/g)).toEqual(["warning: no wildcard", "warning: reboot due"]);
  });

  it.each([
    [InputError.at("slug", "is taken."), 2, [{ path: "slug", message: "is taken." }]],
    [new Error("The engine is missing."), 1, []],
  ])("reports %s with no stack trace unless asked", async (error, exitCode, problems) => {
    provision.mockRejectedValue(error);
    const { code, out, err } = await workspace().run([...UP, "--json"]);
    expect({ code, err }).toEqual({ code: exitCode, err: `error: ${error.message}\n` });
    expect(JSON.parse(out)).toEqual({ error: { message: error.message }, problems });
    expect((await workspace({ HIVEFORGE_DEBUG: "1" }).run(UP)).err).toMatch(/^ +at /m);
  });

  it("does not call a result that could not be written a success", async () => {
    const stdout = new Capture();
    stdout._write = (_chunk, _encoding, done: (error: Error) => void) => done(new Error("no space left"));
    expect(await workspace().run(UP, { stdout })).toMatchObject({ code: 1, err: expect.stringContaining("no space") });
  });
});

describe("up --destroy", () => {
  it("gives the run's result with the final status, leftovers and audit", async () => {
    const audit = { path: "/log", ok: true, records: 50, verdict: "intact" };
    destroy.mockResolvedValue(tenantResult({ status: "DESTROYED", url: null, servers: [], audit }));
    const { code, out } = await workspace().run([...UP, "--destroy", "--json"]);
    expect(code).toBe(0);
    expect(JSON.parse(out)).toEqual(tenantResult({ status: "DESTROYED", audit }));
  });

  it("exits 3 and names the server if the teardown is refused", async () => {
    destroy.mockRejectedValue(new Error("The stack is locked."));
    const { code, err } = await workspace().run([...UP, "--destroy"]);
    expect(code).toBe(3);
    expect(err).toMatch(/The stack is locked[^]*instance +4711/);
  });

  it("leaves a live tenant of the same slug alone in a dry run", async () => {
    const outcome = await workspace().run([...UP, "--destroy", "--dry-run"]);
    expect(outcome).toMatchObject({ code: 0, out: expect.stringContaining("Nothing was created.") });
    expect(destroy).not.toHaveBeenCalled();
  });
});

describe("up refuses before it starts anything", () => {
  it.each([
    [["up", ACME], ["authorizedKey"]],
    [["up", ACME, "--lab", "--dry-run"], ["usage"]],
    [
      ["up", ACME, "--lab", "--base-domain", "example.com", "--tier", "gold", "--ssh-key", ACME],
      ["tier", "--ssh-key", "baseDomain"],
    ],
    [[...UP, "--token", ""], ["--token"]],
  ])("%j", async (argv, paths) => {
    const { run, home } = workspace();
    const { code, out } = await run([...argv, "--json"]);
    expect(code).toBe(2);
    expect(JSON.parse(out).problems.map(({ path }: { path: string }) => path)).toEqual(paths);
    expect(provision).not.toHaveBeenCalled();
    expect(existsSync(home)).toBe(false);
  });

  it("--destroy of a protected tenant", async () => {
    const { run, write } = workspace();
    const file = write("t.yaml", `{name: A, baseDomain: a.test, protect: true, authorizedKey: ${KEY}}`);
    expect(await run(["up", file, "--destroy"])).toMatchObject({ code: 2, err: expect.stringContaining("protect") });
  });
});

describe("destroy", () => {
  it.each([
    [["--yes"], undefined, 0],
    [[], "acme-training\n", 0],
    [[], "yes\n", 2],
    [[], "", 2],
    [[], undefined, 2],
  ])("with %j and %j typed exits %i", async (flags, typed, exitCode) => {
    const { code } = await workspace().run(["destroy", "Acme Training", ...flags], { typed });
    expect(code).toBe(exitCode);
    expect(destroy.mock.calls.map(([slug]) => slug)).toEqual(exitCode === 0 ? ["acme-training"] : []);
  });

  it("exits 3 with leftovers", async () => {
    destroy.mockResolvedValue(tenantResult({ status: "FAILED", leftovers: [LEFTOVER] }));
    expect(await workspace().run(["destroy", "a", "-y"])).toMatchObject({
      code: 3,
      err: expect.stringContaining("9001"),
    });
  });
});

describe("status", () => {
  it("shows one tenant, or lists all", async () => {
    vi.mocked(tenantStatus).mockResolvedValue(tenantResult());
    vi.mocked(listTenants).mockResolvedValue([tenantResult(), tenantResult({ slug: "old", status: "DESTROYED" })]);
    const { run } = workspace();
    expect((await run(["status", "acme-training"])).out).toContain("web: linode 4711, 192.0.2.7, SSH port 2222");
    expect((await run(["status"])).out).toMatch(
      /acme-training +ACTIVE +1 +intact +https:.*\nold +DESTROYED +0 +intact\n/,
    );
  });

  it("refuses an unknown tenant, and points to the lab if that knows it", async () => {
    vi.mocked(tenantStatus).mockResolvedValue(tenantResult({ status: "PENDING" }));
    const { run, env } = workspace();
    expect(await run(["status", "acme"])).toMatchObject({ code: 2, err: expect.not.stringContaining("--lab") });
    await openTenantLog("acme", { HIVEFORGE_HOME: labHome(env) }).append({ kind: "run" });
    expect((await run(["status", "acme"])).err).toMatch(/no tenant "acme".*add --lab/);
  });
});

it.each([
  ["check", "acme.yaml", "Give the slug"],
  ["destroy -y", "acme.json", "Give the slug"],
  ["audit verify", "acme.jsonl", "with --log"],
])("%s says that %s is a file, and no tenant", async (words, name, advice) => {
  const { run, write } = workspace();
  const refused = await run([...words.split(" "), write(name, "")]);
  expect(refused).toMatchObject({ code: 2, err: expect.stringMatching(`${name} is a file.*${advice}`) });
});

it.each(["status", "ssh acme", "credentials acme", "destroy acme -y"])("%s --lab starts no lab", async (words) => {
  const { run, home } = workspace();
  expect(await run([...words.split(" "), "--lab"])).toMatchObject({ code: 1, err: expect.stringContaining("is down") });
  expect(existsSync(home)).toBe(false);
});

it("credentials prints the logins", async () => {
  const credentials = {
    app: { url: "https://a.test", user: "admin", password: "first" },
    registry: { host: "registry.a.test", user: "forge", password: "second" },
  };
  vi.mocked(tenantCredentials).mockResolvedValue(credentials);
  const { run } = workspace();
  expect((await run(["credentials", "a"])).out).toMatch(/admin\n +Password +first\n[^]*forge\n +Password +second\n/);
  expect(JSON.parse((await run(["credentials", "a", "--json"])).out)).toEqual(credentials);
});
