import { expect, it } from "vitest";
import type { Credentials } from "../../tenants/types";
import { describeLab, lab } from "../support/lab";
import {
  BASE,
  NOTHING,
  destroy,
  fromPeer,
  healthy,
  hiveforgeJson,
  inClouds,
  onGuest,
  openPorts,
  up,
} from "../support/tenants";

describeLab("tenants of other shapes", () => {
  it("rolls back all that a run created when one of its servers fails a phase", async () => {
    const servers = [
      { role: "vpn", cloud: "hetzner", image: "debian-13" },
      { role: "registry" },
      { role: "app", cloud: "hetzner" },
    ];
    const { code, result } = await up({
      name: "Doomed",
      servers,
      app: { image: "busybox:no-such-tag", port: 80 },
      wallClockCapSeconds: 600,
    });
    expect({ code, ...result }).toMatchObject({
      code: 1,
      status: "ROLLED_BACK",
      leftovers: [],
      error: { server: "app", phase: "services" },
      audit: { ok: true },
    });
    expect(await inClouds("doomed")).toEqual(NOTHING);
  });

  const edge = {
    role: "edge",
    cloudInit: {
      firewall: "db",
      overlay: { packages: ["tree"], write_files: [{ path: "/etc/motd", content: "hello\n" }] },
    },
  };
  const values = { QUOTES: `it's "$HOME" \${PATH} $$ \\\\ # x`, LINES: "one\r\ntwo ☃ " };
  const app = {
    image: "ctfd/ctfd:3.8.1",
    port: 8000,
    healthPath: "/healthcheck",
    env: values,
    secretEnv: { TOKEN: "t'o$k${e}n\\\n2" },
  };
  let edgeId: string | undefined;

  it("serves an edge server, with the user's overlay and the db profile", async () => {
    const { servers, url } = await healthy({ name: "Edgy", servers: [edge] });
    edgeId = servers[0]!.providerId;
    expect(url).toBe(`https://registry.edgy.${BASE}`);
    expect(servers[0]!.probes.map(({ name }) => name)).toEqual(["docker", "registry_v2", "wireguard"]);
    expect(await onGuest(servers[0]!.address!, "cat /etc/motd; command -v tree")).toBe("hello\n/usr/bin/tree");
  });

  it("adds two app servers without touching the first, and gives the second its own name", async () => {
    const result = await healthy({
      name: "Edgy",
      servers: [{ role: "app", label: "web-b" }, edge, { role: "app", label: "web-a" }],
      app,
      wallClockCapSeconds: 600,
    });
    const [db, webA] = result.servers.map(({ address }) => address!) as [string, string];
    expect(result.servers[0]!.providerId).toBe(edgeId);
    for (const host of ["edgy", "web-b.edgy"])
      expect((await fromPeer("-f", `https://${host}.${BASE}/healthcheck`)).code).toBe(0);
    expect((await hiveforgeJson<Credentials>(["credentials", "edgy"])).result.app).toBeUndefined();

    // Debian 12 has Compose v1.
    expect(await onGuest(webA, "docker-compose version --short")).toMatch(/^1\./);
    const variables = JSON.parse(await onGuest(webA, "docker inspect -f '{{json .Config.Env}}' $(docker ps -q)"));
    expect(variables).toEqual(
      expect.arrayContaining(
        Object.entries({ ...values, ...app.secretEnv }).map(([name, value]) => `${name}=${value}`),
      ),
    );

    await onGuest(
      db,
      "systemd-run python3 -m http.server -d /srv 5432; until curl -s 127.0.0.1:5432 >/dev/null; do sleep 0.2; done",
    );
    expect((await lab().guestExec(webA, ["curl", "-fsS", "-m", "5", `http://${db}:5432/`])).code).toBe(0);
    expect(await openPorts(db, [443, 5432])).toEqual([443]);
    await destroy("edgy");
  });
});
