// One tenant through its suspensions. suspend-servers.full.test.ts has other shapes, and running-app.lab.test.ts the short case.
import { symlinkSync, writeFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { start } from "../../core/process";
import type { CheckResult } from "../../tenants/check";
import type { Release } from "../../tenants/releases";
import type { TenantResult } from "../../tenants/types";
import { describeLab, lab, run, waitFor } from "../support/lab";
import {
  BASE,
  CHECKOUT,
  HIVEFORGE,
  auditRecords,
  destroy,
  fromPeer,
  healthy,
  hiveforge,
  hiveforgeJson,
  onGuest,
  phasesRun,
  scratch,
  specFile,
  up,
} from "../support/tenants";
import { type AppVariables, trafficApp } from "../support/traffic";

const SLUG = "unpaid";
const DOMAIN = `${SLUG}.${BASE}`;
const NOTICE = "This site is temporarily unavailable.";
const OURS = "--filter label=com.docker.compose.project=forge-app";

const specOf = (variables: AppVariables) => ({
  name: SLUG,
  app: {
    compose: {
      services: {
        web: { ...trafficApp({ APP_DATA: "/var/uploads", ...variables }), volumes: ["data:/var/uploads"] },
        worker: { image: "busybox", restart: "always", command: ["sh", "-c", "trap exit TERM; sleep 9999 & wait"] },
        job: { image: "busybox", command: ["sh", "-c", "echo ran"] },
      },
      volumes: { data: {} },
    },
  },
});

describeLab("a suspended tenant", () => {
  let address: string;
  const ask = async (url = `${DOMAIN}/`, ...options: string[]) =>
    (await fromPeer("-w", "|%{http_code}", ...options, `https://${url}`)).stdout;
  const running = () =>
    onGuest(address, `docker ps ${OURS} --format '{{.Label "com.docker.compose.service"}}' | sort | xargs`);
  const policies = () =>
    onGuest(
      address,
      `docker ps -aq ${OURS} | xargs docker inspect -f '{{.Name}} {{.HostConfig.RestartPolicy.Name}}' | sort`,
    );
  const status = async () => (await hiveforgeJson(["status", SLUG])).result;
  const findings = async () => (await hiveforgeJson<CheckResult>(["check", SLUG])).result.findings;
  const releases = async () => (await hiveforgeJson<Release[]>(["releases", SLUG])).result.map(({ number }) => number);

  async function passes(call: ReturnType<typeof hiveforgeJson<TenantResult>>, expected: string) {
    const { code, result, stderr } = await call;
    expect({ code, status: result.status, error: result.error }, stderr).toEqual({
      code: 0,
      status: expected,
      error: null,
    });
    expect(result.suspendedAt !== undefined).toBe(expected === "SUSPENDED");
    return result;
  }
  const suspend = () => passes(hiveforgeJson(["suspend", SLUG]), "SUSPENDED");
  const resume = (expected = "ACTIVE") => passes(hiveforgeJson(["resume", SLUG]), expected);

  async function expectSuspended() {
    expect([await ask(), await running()]).toEqual([`${NOTICE}|503`, ""]);
  }
  async function expectServing(version: string) {
    expect([await ask(), await running()]).toEqual([`${version} |200`, "web worker"]);
  }
  async function killWhen(command: string, what: string, isSo: () => Promise<boolean>) {
    const child = start(lab().command([...HIVEFORGE, command, SLUG]), { env: lab().env });
    await waitFor(what, 90, isSo).finally(() => child.stop("SIGKILL"));
  }

  beforeAll(async () => {
    address = (await healthy(specOf({}))).servers[0]!.address!;
  });
  afterAll(() => destroy(SLUG));

  it("has a stopped app, and the notice on every site", async () => {
    await ask(`${DOMAIN}/`, "-d", "kept");
    const since = (await suspend()).suspendedAt;
    await expectSuspended();
    const { stdout } = await fromPeer("-i", `https://${DOMAIN}/any/page?a=b`);
    expect(stdout).toMatch(/cache-control: no-store/i);
    expect(stdout).toMatch(/content-type: text\/plain/i);
    expect(await ask(`registry.${DOMAIN}/v2/app/blobs/uploads/`, "-X", "POST")).toBe(`${NOTICE}|503`);
    expect(auditRecords(SLUG).filter(({ operation }) => operation === "suspend")).toMatchObject([
      { event: "started" },
      { event: "finished", status: "ok" },
    ]);
    expect((await status()).servers[0]!.probes.map(({ name }) => name)).toEqual(["docker", "wireguard"]);

    const listed = await run([...HIVEFORGE, "status", "--json"], { env: { PULUMI_CONFIG_PASSPHRASE: "not the one" } });
    expect(JSON.parse(listed.stdout)).toContainEqual(
      expect.objectContaining({ slug: SLUG, status: "SUSPENDED", suspendedAt: since, error: null }),
    );
    expect((await hiveforge(["exec", SLUG, "web", "--", "true"])).stderr).toContain("is suspended");
  });

  it("is clean to a check, and unchanged to a preview and an up", async () => {
    expect(await findings()).toEqual([]);
    expect((await hiveforge(["preview", specFile(specOf({})), "--json"])).stdout).toContain('"unchanged"');
    expect(phasesRun(await passes(up(specOf({})), "SUSPENDED"))).toEqual([]);
  });

  it("stays so through a restart of Docker and a reboot", async () => {
    await onGuest(address, "systemctl restart docker");
    await expectSuspended();
    const { code, stderr } = await hiveforge(["reboot", SLUG]);
    expect(code, stderr).toBe(0);
    await expectSuspended();
  });

  it("comes back with its data and its restart policies, and runs no job again", async () => {
    const { servers } = await resume();
    expect(servers[0]!.probes).toContainEqual(expect.objectContaining({ name: "app_https", ok: true }));
    await expectServing("1");
    expect(await policies()).toMatch(/job\S* on-failure\n\S*web\S* unless-stopped\n\S*worker\S* always/);
    expect(await onGuest(address, "cat /var/lib/docker/volumes/forge-app_data/_data/posts")).toBe("kept");
    expect(await onGuest(address, `docker logs "$(docker ps -aq ${OURS} --filter name=job)"`)).toBe("ran");
    await resume();
  });

  it("finishes a suspend that was killed", async () => {
    await killWhen("suspend", "the notice", async () => (await ask()).endsWith("503"));
    const killed = await status();
    expect(killed.status).toBe("SUSPENDED");
    expect((await suspend()).suspendedAt).toBe(killed.suspendedAt);
    await expectSuspended();
  });

  it("has an app that runs after all found by a check, and stopped by a repair that brings an edit", async () => {
    await onGuest(address, `docker start "$(docker ps -aq ${OURS} --filter name=worker)"`);
    expect((await findings()).map(({ step }) => step)).toEqual(["services: stop the app", "healthcheck: app_stopped"]);
    await passes(up(specOf({ APP_VERSION: "2" }), ["--repair"]), "SUSPENDED");
    await expectSuspended();
    expect(await releases()).toEqual([1]);
  });

  it("stays so through plain Pulumi", async () => {
    const cwd = scratch();
    mkdirSync(join(cwd, "node_modules"));
    symlinkSync(CHECKOUT, join(cwd, "node_modules", "hiveforge"));
    const runtime = { name: "nodejs", options: { typescript: false } };
    writeFileSync(
      join(cwd, "Pulumi.yaml"),
      JSON.stringify({ name: "hiveforge", runtime, main: join(CHECKOUT, "dist", "index.js") }),
    );
    const config = { "hiveforge:tenant": { baseDomain: BASE, ...specOf({ APP_VERSION: "3" }) } };
    writeFileSync(join(cwd, `Pulumi.${SLUG}.yaml`), JSON.stringify({ config }));
    const { code, stdout, stderr } = await run(["pulumi", "up", "--yes", "--stack", SLUG, "--non-interactive"], {
      cwd,
    });
    expect(code, stdout + stderr).toBe(0);
    expect(await status()).toMatchObject({ status: "SUSPENDED", error: null });
    await expectSuspended();
  });

  it("releases those edits at the resume", async () => {
    await resume();
    await expectServing("3");
    expect(await releases()).toEqual([2, 1]);
    expect(await findings()).toEqual([]);
  });

  it("undoes a bad release at the resume", async () => {
    await suspend();
    await passes(up(specOf({ APP_VERSION: "4", APP_CRASH: "start" })), "SUSPENDED");
    const { code, result } = await hiveforgeJson(["resume", SLUG]);
    expect([code, result.status, result.suspendedAt]).toEqual([1, "FAILED", undefined]);
    expect(result.error!.output).toContain("failed and was undone");
    await expectServing("3");
    expect(await releases()).toEqual([2, 1]);
  });

  it("is suspended and resumed after that failure, without the edit that failed", async () => {
    await suspend();
    await expectSuspended();
    expect(await status()).toMatchObject({
      status: "SUSPENDED",
      error: { message: expect.stringContaining("resume") },
    });
    await resume("FAILED");
    await expectServing("3");
  });

  it("stays so through a rollback, and finishes a resume that was killed", async () => {
    await suspend();
    await passes(hiveforgeJson(["rollback", SLUG, "--to", "1"]), "SUSPENDED");
    await expectSuspended();
    await killWhen("resume", "the app", async () => (await running()) !== "");
    await resume();
    await expectServing("1");
    expect(await releases()).toEqual([3, 2, 1]);
  });
});
