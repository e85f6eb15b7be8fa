// Whole moves between real guests, under steady writes. stack.full.test.ts has the refusals and more kills.
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import type { AuditRecord } from "../../../audit/log";
import { start } from "../../../core/process";
import { poll } from "../../../core/retry";
import type { MoveResult, MoveStep } from "../../../tenants/move/types";
import { interruptAt } from "../../support/interrupt";
import { describeLab, lab } from "../../support/lab";
import {
  BASE,
  HIVEFORGE,
  destroy,
  healthy,
  hiveforge,
  hiveforgeJson,
  inClouds,
  onGuest,
  phasesRun,
  specFile,
} from "../../support/tenants";
import { FLAWLESS, startTraffic, trafficApp } from "../../support/traffic";
import { servedCertificate } from "../backup-support";

const SLUG = "mover";
const DOMAIN = `${SLUG}.${BASE}`;
const web = { ...trafficApp({ APP_DATA: "/var/uploads" }), volumes: ["data:/var/uploads"] };
const on = (server: object) => ({
  name: SLUG,
  app: { compose: { services: { web }, volumes: { data: {} } } },
  servers: [{ role: "all-in-one", ...server }],
});
const LINODE = on({ cloud: "linode", image: "linode/debian12" });
const HETZNER = on({ cloud: "hetzner", image: "debian-13" });

/** Posts a number every 100 ms, whether or not the last has been answered, until the result is called. */
function startNumberedWrites() {
  const argv = [process.execPath, join(__dirname, "../../../tools/bench/move-visitor.mjs"), `https://${DOMAIN}/`];
  const visitor = start(lab().command(argv, { from: "peer" }), { env: lab().env });
  onTestFinished(() => visitor.kill());
  let printed = "";
  visitor.process.stdout!.on("data", (text) => (printed += text));
  return async (): Promise<{ number: number; error?: string; waitedMs: number }[]> => {
    visitor.process.stdin!.end();
    await visitor.ended;
    return JSON.parse(printed);
  };
}

describeLab("a tenant that takes a write every 100 ms", () => {
  let address: string;
  let identity: object;

  async function identityAt(at: string) {
    return {
      secrets: await onGuest(at, "sort /opt/forge/app/.env | grep -E 'SECRET|PASS' | sha256sum"),
      credentials: (await hiveforgeJson(["credentials", SLUG])).result,
      vpn: await onGuest(at, "wg show wg0 public-key; wg show wg0 allowed-ips"),
      certificates: [await servedCertificate(DOMAIN, at), await servedCertificate(`registry.${DOMAIN}`, at)],
    };
  }

  async function move(...args: string[]) {
    const { code, result, stderr } = await hiveforgeJson<MoveResult>(["move", ...args]);
    expect(code, `${stderr}\n${JSON.stringify(result)}`).toBe(0);
    return result;
  }

  const kill = (spec: object, at: (record: AuditRecord) => boolean) =>
    interruptAt([...HIVEFORGE, "move", specFile(spec), "--yes"], { slug: SLUG, at, signal: "SIGKILL" });
  const killAt = (step: MoveStep, spec: object) =>
    kill(spec, (record) => record.event === "step" && record.step === step);

  /** The clouds list one server, which has every write that was acknowledged and is the tenant that it was. */
  async function expectWholeOn(at: string, posted: string[]) {
    const stored = new Set((await onGuest(at, "cat /var/lib/docker/volumes/forge-app_data/_data/posts")).split("\n"));
    expect(posted.length).toBeGreaterThan(100);
    expect(posted.filter((id) => !stored.has(id))).toEqual([]);
    expect(await identityAt(at)).toEqual(identity);
    const { instances, firewalls, records } = await inClouds(SLUG);
    expect([instances.length, firewalls.length]).toEqual([1, 1]);
    expect([...new Set(records.filter(({ type }) => type === "A").map(({ content }) => content))]).toEqual([at]);
  }

  beforeAll(async () => {
    address = (await healthy(LINODE)).servers[0]!.address!;
    expect((await hiveforge(["vpn", "add", SLUG, "laptop"])).code).toBe(0);
    identity = await identityAt(address);
  });
  afterAll(() => destroy(SLUG));

  it("moves from Linode and Debian 12 to Hetzner and Debian 13, though killed in the copy and inside the switch", async () => {
    const stopWriting = startNumberedWrites();
    await killAt("copy", HETZNER);
    let hasStopped = false;
    const isStopped = async () =>
      (await onGuest(address, "docker ps -q --filter label=com.docker.compose.project=forge-app")) === "";
    await Promise.all([
      kill(HETZNER, () => hasStopped),
      poll(isStopped, { delayMs: 1000, timeoutMs: 600_000 }).then((is) => (hasStopped = is === true)),
    ]);
    const { outcome, tenant } = await move(specFile(HETZNER), "--yes");
    const writes = await stopWriting();
    const longestWaitMs = Math.max(...writes.map(({ waitedMs }) => waitedMs));
    console.log(`${writes.length} writes; the longest wait was ${longestWaitMs} ms.`);
    expect([outcome, tenant.servers[0]!.cloud]).toEqual(["moved", "hetzner"]);
    address = tenant.servers[0]!.address!;
    const acknowledged = writes.flatMap(({ number, error }) => (error ? [] : [`${number}`]));
    await expectWholeOn(address, acknowledged);
    expect(writes.filter(({ error }) => error)).toEqual([]);

    expect(await onGuest(address, "cat /etc/debian_version")).toMatch(/^13/);
    expect(phasesRun(await healthy(HETZNER))).toEqual([]);
    const checked = await hiveforge(["check", SLUG]);
    expect(checked.code, checked.stdout).toBe(0);
  }, 1_800_000);

  it("is abandoned after a kill that came once the new app had taken writes, and has those", async () => {
    const traffic = await startTraffic(DOMAIN);
    await killAt("commit", on({ cloud: "linode", region: "us-ord", image: "linode/debian12" }));
    expect(await move(SLUG, "--abandon")).toMatchObject({ outcome: "abandoned", tenant: { status: "ACTIVE" } });
    const report = await traffic.stop();
    await expectWholeOn(address, report.posted);
    expect(report).toMatchObject(FLAWLESS);
  }, 1_800_000);
});
