import { expect, it } from "vitest";
import type { Credentials, TenantResult } from "../../tenants/types";
import { answersOverIpv6, expectRealVisitors, TELLS_VISITOR } from "../host/container-network";
import { describeLab, lab } from "../support/lab";
import {
  BASE,
  NOTHING,
  auditRecords,
  destroy,
  fromPeer,
  healthy,
  hiveforgeJson,
  inClouds,
  onGuest,
  openPorts,
  up,
} from "../support/tenants";

const SLUG = "trio";
const DOMAIN = `${SLUG}.${BASE}`;
const vpn = { role: "vpn", cloud: "hetzner", image: "debian-12" };
const registry = { role: "registry", label: "store", cloud: "linode", image: "linode/debian12" };
const app = { role: "app", cloud: "hetzner", image: "debian-13", openPorts: [1337] };
const spec = { name: "Trio", servers: [app, vpn, registry], wallClockCapSeconds: 600 };

const serversOf = ({ servers }: TenantResult) => Object.fromEntries(servers.map((server) => [server.label, server]));
const idsOf = ({ servers }: TenantResult) =>
  Object.fromEntries(servers.map(({ label, providerId }) => [label, providerId]));
const pointsAt = async (name: string) =>
  (await inClouds(SLUG)).records
    .filter((record) => record.name === name && record.type === "A")
    .map(({ content }) => content);

describeLab("a tenant of several servers, across both clouds and both Debian releases", () => {
  let first: TenantResult;
  let current: object = spec;
  const address = (label: string) => serversOf(first)[label]!.address!;

  it("is healthy, each server with its own role's services, names and ports", async () => {
    first = await healthy(spec);
    expect(first.servers.map(({ label, probes }) => [label, probes.map(({ name }) => name)])).toEqual([
      ["vpn", ["wireguard"]],
      ["store", ["docker", "registry_v2"]],
      ["app", ["docker", "app_https", "app_tls"]],
    ]);
    const release = (label: string) => onGuest(address(label), ". /etc/os-release; echo $VERSION_ID");
    expect([await release("vpn"), await release("store"), await release("app")]).toEqual(["12", "12", "13"]);
    expect(await pointsAt(DOMAIN)).toEqual([address("app")]);
    expect(await pointsAt(`registry.${DOMAIN}`)).toEqual([address("store")]);
    expect(await pointsAt(`vpn.${DOMAIN}`)).toEqual([address("vpn")]);
    expect(await openPorts(address("vpn"), [22, 80, 443])).toEqual([22]);
    expect(await onGuest(address("vpn"), "command -v docker caddy || true")).toBe("");
    expect((await fromPeer("-f", `https://${DOMAIN}/`)).code).toBe(0);
  });

  it("brought its servers up side by side, and their services in role order", () => {
    const records = auditRecords(SLUG);
    const seqOf = (kind: string, server: string, phase: string) =>
      records.find((each) => each.kind === kind && each.server === server && each.phase === phase)!.seq;
    const labels = ["vpn", "store", "app"];
    expect(Math.max(...labels.map((label) => seqOf("intent", label, "ready")))).toBeLessThan(
      Math.max(...labels.map((label) => seqOf("phase", label, "ready"))),
    );
    expect(seqOf("phase", "vpn", "services")).toBeLessThan(seqOf("intent", "store", "services"));
    expect(seqOf("phase", "store", "tls")).toBeLessThan(seqOf("intent", "app", "services"));
    expect(first.audit.ok).toBe(true);
  });

  it("runs the user's own app from the other server's registry, with every value byte for byte and only openPorts open", async () => {
    const { password } = (await hiveforgeJson<Required<Credentials>>(["credentials", SLUG])).result.registry;
    await onGuest(
      address("store"),
      `docker pull -q busybox; docker tag busybox 127.0.0.1:5000/game:1
      echo ${password} | docker login -u forge --password-stdin 127.0.0.1:5000; docker push -q 127.0.0.1:5000/game:1`,
    );
    const env = {
      GREETING: `it's "$HOME" \${PATH} $$ \\\\ \\n # not a comment`,
      EMPTY: "",
      LINES: " one\ntwo \r\n\tthree ☃ ",
    };
    const secretEnv = { FLAG_SALT: "s'e\"c$r${e}t\\\nsecond line" };
    const web = {
      image: `registry.${DOMAIN}/game:1`,
      command: ["sh", "-c", `echo my own app >/data/index.html; ${TELLS_VISITOR}`],
      ports: ["8000:80", "1337:80", "1338:80"],
      volumes: ["data:/data"],
      stop_signal: "SIGKILL",
    };
    current = { ...spec, app: { compose: { services: { web }, volumes: { data: {} } }, env, secretEnv } };
    await healthy(current);

    expect((await fromPeer("-f", `https://${DOMAIN}/`)).stdout).toBe("my own app\n");
    const environ = await onGuest(
      address("app"),
      "base64 -w0 /proc/$(docker inspect -f '{{.State.Pid}}' $(docker ps -q))/environ",
    );
    const variables = Buffer.from(environ, "base64").toString().split("\0");
    expect(variables).toEqual(
      expect.arrayContaining(Object.entries({ ...env, ...secretEnv }).map(([name, value]) => `${name}=${value}`)),
    );
    expect(await openPorts(address("app"), [22, 80, 443, 1337, 1338, 8000])).toEqual([22, 80, 443, 1337]);
    await onGuest(address("app"), "docker exec $(docker ps -q) sh -c 'echo scores >/data/kept'");
  });

  it("shows the app each visitor's own address, and opens no other port over IPv6", async () => {
    await expectRealVisitors(address("app"), 1337);
    expect(await answersOverIpv6(address("app"), 1338)).toBe(false);
  });

  it("changes nothing when its servers are listed in another order", async () => {
    const before = auditRecords(SLUG).length;
    expect(idsOf(await healthy({ ...current, servers: [vpn, registry, app] }))).toEqual(idsOf(first));
    expect(
      auditRecords(SLUG)
        .slice(before)
        .map(({ kind }) => kind),
    ).toEqual(["run", "run"]);
  });

  it("loses only what a failed update added, and goes on serving with its data", async () => {
    const caddyfile = await onGuest(address("app"), "cat /etc/caddy/Caddyfile");
    // It sorts before `store`, so it takes the registry's name in DNS, and then fails.
    const added = { role: "registry", label: "mirror", cloudInit: { overlay: { runcmd: ["exit 1"] } } };
    const { code, result } = await up({ ...current, servers: [app, vpn, registry, added] });
    expect({ code, ...result }).toMatchObject({
      code: 1,
      status: "FAILED",
      leftovers: [],
      error: { server: "mirror", phase: "ready" },
    });

    expect(result.warnings).toContainEqual(expect.stringContaining("moves from the server store to mirror"));
    const { instances, firewalls, records } = await inClouds(SLUG);
    expect(instances.map(({ id }) => `${id}`).sort()).toEqual(Object.values(idsOf(first)).sort());
    expect([firewalls.length, records.length]).toEqual([3, 8]);
    expect(await pointsAt(`registry.${DOMAIN}`)).toEqual([address("store")]);
    expect((await fromPeer("-f", `https://${DOMAIN}/kept`)).stdout).toBe("scores\n");
    expect(await onGuest(address("app"), "cat /etc/caddy/Caddyfile")).toBe(caddyfile);
    expect((await fromPeer("-o", "/dev/null", "-w", "%{http_code}", `https://registry.${DOMAIN}/v2/`)).stdout).toBe(
      "401",
    );
    expect((await hiveforgeJson(["status", SLUG])).result.status).toBe("FAILED");
  });

  it("drops a server that is taken out and named, and no other", async () => {
    const others = { app: idsOf(first).app, store: idsOf(first).store };
    expect(idsOf(await healthy({ ...current, servers: [app, registry] }, ["--allow-replace", "vpn"]))).toEqual(others);
    expect((await inClouds(SLUG)).instances).toHaveLength(2);
    expect(await pointsAt(`vpn.${DOMAIN}`)).toEqual([]);
    expect((await fromPeer("-f", `https://${DOMAIN}/kept`)).stdout).toBe("scores\n");
  });

  it("is destroyed in both clouds", async () => {
    expect((await destroy(SLUG)).result.status).toBe("DESTROYED");
    expect(await inClouds(SLUG)).toEqual(NOTHING);
    expect(
      (await lab().guests()).filter(({ ipv4 }) => first.servers.some((server) => server.address === ipv4)),
    ).toEqual([]);
  });
});
