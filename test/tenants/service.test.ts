import * as pulumi from "@pulumi/pulumi";
import { getEventListeners, once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { ApiClient } from "../../clouds/http";
import { HiveforgeError } from "../../core/errors";
import { runIdOf } from "../../core/managed-run";
import { Backend } from "../../engine/backend";
import { destroyTenant } from "../../tenants/destroy";
import { FakeExecutor } from "../../tenants/dry-run/fake-executor";
import { provisionTenant } from "../../tenants/provision";
import { withTenantLock } from "../../tenants/shared/session";
import { TenantStacks } from "../../tenants/stack/tenant-stacks";
import { listTenants, tenantStatus } from "../../tenants/status";
import type { ProgressEvent } from "../../tenants/types";
import { withRetryAt } from "../../tenants/up/retry-after-rate-limit";
import { KEY, newHome, storedTenant } from "./operation-support";

const spec = (name: string) => ({ name, baseDomain: "example.test", authorizedKey: KEY, servers: [{ role: "vpn" }] });

describe("dry runs in somebody's service", () => {
  it("share a listener, and neither read nor change what the process has", async () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv("HIVEFORGE_TRUSTED_CA", "/no/such/file");
    const [variables, monitor] = [{ ...process.env }, pulumi.runtime.getMonitor()];
    const events: ProgressEvent[] = [];
    const options = { env: { HIVEFORGE_HOME: newHome() }, dryRun: true, onProgress: events.push.bind(events) };
    const results = await Promise.all([
      provisionTenant({ ...spec("One"), expiresAt: "2040-06-30" }, options),
      provisionTenant(spec("Two"), options),
    ]);
    expect(results).toMatchObject([{ status: "ACTIVE", expiresAt: "2040-06-30T00:00:00.000Z" }, { status: "ACTIVE" }]);
    for (const { slug, servers } of results) {
      const own = events.filter((event) => event.slug === slug && event.type === "phase");
      expect(own).toHaveLength(2 * servers[0]!.phases.length);
      expect(new Set(own.map(({ run }) => run)).size).toBe(1);
    }
    expect(events.filter(({ at }) => new Date(at).toISOString() !== at)).toEqual([]);
    expect({ ...process.env }).toEqual(variables);
    expect(pulumi.runtime.getMonitor()).toBe(monitor);
  });

  it("start no phase after their signal", async () => {
    const stop = new AbortController();
    const result = await provisionTenant(spec("One"), {
      env: { HIVEFORGE_HOME: newHome() },
      executor: new FakeExecutor(),
      signal: stop.signal,
      onProgress: (event) => event.type === "phase" && stop.abort(),
    });
    expect(result).toMatchObject({ status: "ROLLED_BACK", error: { message: "The run was interrupted." } });
    expect(result.servers[0]!.phases.filter(({ status }) => status === "ok")).toHaveLength(1);
  });
});

describe("a call", () => {
  it("does nothing with a signal that has aborted", async () => {
    const options = { env: { HIVEFORGE_HOME: newHome() }, signal: AbortSignal.abort() };
    const calls = [
      provisionTenant(spec("One"), options),
      provisionTenant(spec("One"), { ...options, dryRun: true }),
      destroyTenant("one", options),
      tenantStatus("one", options),
      listTenants(options),
    ];
    expect(await Promise.allSettled(calls)).toMatchObject(Array(5).fill({ reason: { code: "aborted" } }));
    expect(readdirSync(options.env.HIVEFORGE_HOME)).toEqual([]);
  });

  it("is refused with the holder of the tenant, and leaves no listener on its signal", async () => {
    const options = {
      env: { HIVEFORGE_HOME: newHome(), HIVEFORGE_ACTOR: "ops" },
      signal: new AbortController().signal,
    };
    await withTenantLock("one", "backup", options, async ({ env }) => {
      const error = await destroyTenant("one", options).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(HiveforgeError);
      expect(error).toMatchObject({ code: "busy", holder: { actor: "ops", doing: "backup", run: runIdOf(env) } });
    });
    expect(getEventListeners(options.signal, "abort")).toEqual([]);
  });

  it("does not build a tenant again in a database while the files hold it", async () => {
    const { env } = storedTenant();
    const database = { query: async () => ({ rows: [] }) } as never;
    await expect(new TenantStacks(new Backend(env, () => undefined, { database })).newStack("acme")).rejects.toThrow(
      "machine's files",
    );
  });
});

describe("a rate limit", () => {
  async function throttling(retryAfter: string) {
    const server = createServer((_, response) => response.writeHead(429, { "retry-after": retryAfter }).end());
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close().closeAllConnections());
    return {
      server,
      client: new ApiClient("Linode", `http://127.0.0.1:${(server.address() as AddressInfo).port}`, "x-y"),
    };
  }

  it.each(["3600", new Date(Date.now() + 3_600_000).toUTCString()])("too long to wait for is thrown", async (told) => {
    const error = await (await throttling(told)).client.get("/profile").catch((thrown) => thrown);
    expect(error.code).toBe("rate-limited");
    expect((Date.parse(error.retryAt) - Date.now()) / 3_600_000).toBeCloseTo(1, 0);
  });

  it("is waited for only until the signal aborts", async () => {
    const { server, client } = await throttling("300");
    const stop = new AbortController();
    server.on("request", () => setTimeout(() => stop.abort(), 100));
    await expect(client.until(stop.signal).get("/profile")).rejects.toMatchObject({ code: "aborted" });
  });

  const refusal = (advice: string, phase = "tls") => ({
    message: "The step failed.",
    phase,
    output: `waiting\nThe certificate authority answered rateLimited. ${advice}`,
  });
  it.each([
    [refusal("Retry after 2030-01-02 03:04:05 UTC."), "2030-01-02T03:04:05.000Z"],
    [refusal("Retry after 2030-01-02T03:04:05+01:00."), "2030-01-02T02:04:05.000Z"],
    [refusal("Retry after 2029-01-01T00:00:00Z."), "2030-01-01T00:01:00.000Z"],
    [refusal("It gave no time to retry."), "2030-01-01T01:00:00.000Z"],
    [refusal("So the app's log says.", "healthcheck"), undefined],
    [{ message: "linode instance app: [429] Too many requests" }, "2030-01-01T00:01:00.000Z"],
    [{ message: "hetzner instance app: limit reached (rate_limit_exceeded, 1f)" }, "2030-01-01T00:05:00.000Z"],
    [{ message: 'cloudflare record: POST "/dns_records": 429 Too Many Requests' }, "2030-01-01T00:05:00.000Z"],
    [{ message: "linode instance app: [400] the instance 429 is busy" }, undefined],
  ])("is read from the failure %j", (failure, retryAt) => {
    expect(withRetryAt(failure, Date.parse("2030-01-01")).retryAt).toBe(retryAt);
  });
});
