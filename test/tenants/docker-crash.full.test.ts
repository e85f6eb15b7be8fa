import { afterAll, expect, it } from "vitest";
import { describeLab } from "../support/lab";
import { versionAt } from "../support/releases";
import { BASE, destroy, fromPeer, healthy, onGuest, up } from "../support/tenants";
import { trafficApp } from "../support/traffic";

/** Docker has then stored the published port, and not yet whose it is. */
const CRASH_DURING_A_START = `app=$(docker ps -q)
  docker stop -t 0 $app >/dev/null
  docker start $app &>/dev/null &
  until pgrep -x docker-proxy >/dev/null; do :; done
  sleep 0.02
  pkill -KILL -x 'dockerd|docker-proxy|containerd-shim|runc' || :
  wait
  timeout 60 sh -c "until systemctl is-active -q docker && docker start $app; do sleep 1; done" >/dev/null`;
const STALE_ENDPOINTS = "journalctl -u docker -o cat | grep -c 'Removing stale endpoint' || :";

describeLab("Docker, killed while it starts the app", () => {
  afterAll(() => destroy("crashed"));

  it("gives up the port that it had taken, so the app can start again", async () => {
    const tenant = await healthy({ name: "Crashed", servers: [{ role: "app", image: "linode/debian12" }] });
    const address = tenant.servers[0]!.address!;
    for (let round = 0; round < 10 && (await onGuest(address, STALE_ENDPOINTS)) === "0"; round++) {
      await onGuest(address, CRASH_DURING_A_START);
    }
    expect(await onGuest(address, STALE_ENDPOINTS)).toBe("1");
    expect((await fromPeer("--fail", "--retry", "10", `https://crashed.${BASE}/`)).code).toBe(0);
  });
});

describeLab("Docker, down for a while as a release is watched", () => {
  const OUTAGE = `until [ -n "$(docker ps -qf name=forge-app-temporary)" ]; do sleep 0.2; done
    sleep 2; systemctl stop docker.socket docker; sleep 5; systemctl start docker`;
  const spec = (APP_VERSION: string, APP_START_SECONDS = "0") => ({
    name: "Outage",
    servers: [{ role: "app" }],
    app: { compose: { services: { web: trafficApp({ APP_VERSION, APP_START_SECONDS }) } } },
  });
  afterAll(() => destroy("outage"));

  it("fails the release, which is undone once Docker is back", async () => {
    const address = (await healthy(spec("1"))).servers[0]!.address!;
    await onGuest(address, `cat >/run/outage <<'END'\n${OUTAGE}\nEND\nsystemd-run -q sh /run/outage`);
    const { code, result } = await up(spec("2", "60"));
    expect(code).toBe(1);
    expect(result.error!.output).toMatch(/The release failed and was undone/);
    expect(await versionAt("outage")).toBe("1");
  });
});
