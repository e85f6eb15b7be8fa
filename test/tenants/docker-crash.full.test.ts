import { afterAll, expect, it } from "vitest";
import { describeLab } from "../support/lab";
import { BASE, destroy, fromPeer, healthy, onGuest } from "../support/tenants";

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
