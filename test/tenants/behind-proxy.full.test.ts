// One tenant behind a customer's proxy: it is checked, moved, and given another role. Each test carries on from the one before.
import { once } from "node:events";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { start } from "../../core/process";
import { PEER } from "../../lab/network/addresses";
import type { BackupResult } from "../../tenants/backup/types";
import type { CheckResult } from "../../tenants/check";
import type { MoveResult } from "../../tenants/move/types";
import { interruptAt } from "../support/interrupt";
import { describeLab, lab, waitFor } from "../support/lab";
import {
  BASE,
  HIVEFORGE,
  cloudApi,
  destroy,
  fromPeer,
  healthy,
  hiveforge,
  hiveforgeJson,
  inClouds,
  onGuest,
  recordsPath,
  scratch,
  specFile,
} from "../support/tenants";

const [SLUG, ZONE] = ["behind", "behind-customer.test"];
const [OWN, PROXIED, WAITING] = [`${SLUG}.${BASE}`, `ctf.${ZONE}`, `later.${ZONE}`];
const LONG = 900_000;

const PROXY = `
const http = require("node:http"), [here, origin] = process.argv.slice(1);
http.createServer(({ url: path, headers }, response) => {
  http.get({ host: origin, path, headers }, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)))
    .on("error", () => response.destroy());
}).listen(80, here, () => console.log("ready"));`;

const web = {
  image: "ctfd/ctfd:3.8.7",
  entrypoint: ["python3", "-m", "http.server", "8000"],
  init: true,
  ports: ["8000:8000"],
  volumes: ["data:/named", "/anonymous", "./state/deep:/bound"],
};
const specIn = (region: string) => ({
  name: SLUG,
  servers: [{ label: "main", role: "all-in-one", region }],
  app: { compose: { services: { web }, volumes: { data: {} } } },
  domains: [PROXIED, WAITING],
});

describeLab("a tenant behind a customer's proxy", () => {
  let [address, region] = ["", "us-east"];
  let proxy: ReturnType<typeof start> | undefined;
  const repository = join(scratch(), "backups");

  async function proxyTo(origin: string) {
    proxy?.kill();
    await proxy?.ended.catch(() => undefined);
    proxy = start(lab().command([process.execPath, "-e", PROXY, PEER, origin], { from: "peer" }));
    await once(proxy.process.stdout!, "data");
  }
  const states = async () =>
    (await hiveforgeJson(["status", SLUG])).result.domains!.map(({ state, reason }) => reason ?? state);

  beforeAll(async () => {
    await lab().setRecords(ZONE, [{ name: PROXIED, type: "A", content: PEER }]);
    address = (await healthy(specIn(region))).servers[0]!.address!;
    await proxyTo(address);
    await onGuest(address, "systemctl start forge-domains.service; systemctl start forge-domains.service");
  }, LONG);
  afterAll(async () => {
    proxy?.kill();
    await destroy(SLUG);
  });

  it("tells a domain's state to `status`, and not to a stranger", async () => {
    expect(await states()).toEqual(["live", "It has no record in DNS yet."]);
    for (const rest of ["", "/", `/${"0".repeat(32)}`, `/${WAITING}`]) {
      const url = `http://${address}/.well-known/hiveforge-domain${rest}`;
      expect((await fromPeer("-H", `Host: ${WAITING}`, url)).stdout).toBe("This domain is not set up yet.");
    }
  });

  it(
    "has drift once its wildcard is proxied or hidden by a record, until the next `up`",
    { timeout: LONG },
    async () => {
      const findings = async () => (await hiveforgeJson<CheckResult>(["check", SLUG])).result.findings;
      const path = await recordsPath();
      const wildcard = (await inClouds(SLUG)).records.find(({ name, type }) => name === `*.${OWN}` && type === "A")!;
      await cloudApi("cloudflare", `${path}/${wildcard.id}`, "PATCH", { proxied: true });
      await cloudApi("cloudflare", path, "POST", { type: "TXT", name: `note.vpn.${OWN}`, content: '"a"', ttl: 60 });
      // The name servers lag behind the API.
      await waitFor("both findings", 30, async () => (await findings()).length === 2);
      expect((await findings()).map(({ kind, detail }) => `${kind}: ${detail}`).sort()).toEqual([
        expect.stringContaining(`drift: registry.${OWN} leads to 203.0.113.200`),
        expect.stringContaining(`drift: vpn.${OWN} has no address`),
      ]);
      await healthy(specIn(region));
      expect(await findings()).toEqual([]);
    },
  );

  it(
    "keeps its old server while the proxy uses it, and is backed up where the move began to",
    { timeout: LONG },
    async () => {
      const move = [...HIVEFORGE, "move", specFile(specIn("us-ord")), "--yes", "--drain", "0", "--repo", repository];
      const seen = new Set<number>();
      await interruptAt(move, {
        slug: SLUG,
        at: (record) =>
          JSON.stringify(record).includes(JSON.stringify(`["${PROXIED}"]`)) && seen.add(record.seq).size === 2,
        signal: "SIGKILL",
      });
      const { result: held } = await hiveforgeJson(["status", SLUG]);
      const old = address;
      [address, region] = [held.servers[0]!.address!, "us-ord"];
      expect([held.move?.stage, (await inClouds(SLUG)).instances.length]).toEqual(["draining", 2]);
      expect.soft(held.domains![1]!.reason).toBe("It has no record in DNS yet.");

      // As from a proxy that passes visitors on to the old address, and none of the server's own requests.
      await proxyTo(address);
      expect((await fromPeer("-f", "--resolve", `${PROXIED}:443:${old}`, `https://${PROXIED}/`)).code).toBe(0);
      const { result, stderr } = await hiveforgeJson<MoveResult>(["move", SLUG, "--finish", "--drain", "25s"]);
      expect(result.outcome, stderr).toBe("moved");
      expect.soft(stderr.replace(/\s+/g, " ")).toContain(`Requests for ${PROXIED} still arrive at the old server`);
      expect((await inClouds(SLUG)).instances).toHaveLength(1);
      expect((await hiveforge(["backup", SLUG, "--list", "--repo", repository])).stdout).toContain(result.backup!.id);
    },
  );

  it("has a former role's data in its backups, and gets it back with that role", { timeout: LONG }, async () => {
    const inApp = (script: string) =>
      onGuest(address, `docker exec -u 0 "$(docker ps -qf name=forge-app.web)" sh -c '${script}'`);
    const pushed = "/opt/forge/registry/data/pushed";
    await inApp("for each in named anonymous bound; do echo $each >/$each/kept; done");
    await onGuest(address, `echo image >${pushed}`);
    await healthy({ name: SLUG, servers: [{ label: "main", role: "vpn", region }] });

    const { result: backup } = await hiveforgeJson<BackupResult>(["backup", SLUG, "--repo", repository]);
    expect(backup.parts?.map(({ name }) => name).sort(), JSON.stringify(backup)).toEqual([
      "VPN key",
      "registry data",
      "the app's folder",
      "volume forge-app_data",
      "volume web-1:/anonymous",
    ]);

    await healthy({ ...specIn(region), domains: undefined });
    await inApp("rm /named/kept /anonymous/kept /bound/kept");
    await onGuest(address, `rm ${pushed}`);
    const { code, stdout, stderr } = await hiveforge(["restore", SLUG, "--repo", repository, "--yes"]);
    expect(code, stdout + stderr).toBe(0);
    expect(await inApp("cat /named/kept /anonymous/kept /bound/kept")).toBe("named\nanonymous\nbound");
    expect(await onGuest(address, `cat ${pushed}`)).toBe("image");
  });
});
