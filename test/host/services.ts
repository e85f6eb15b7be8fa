/** Checks of Caddy, the restart policy, the registry's jail and our containers, for any test that has an all-in-one. */
import { expect } from "vitest";
import { waitFor } from "../support/lab";
import { fromPeer, onGuest } from "../support/tenants";

export interface AllInOne {
  address: string;
  domain: string;
  registryLogin: { user: string; password: string };
}

const SOCKET = "/var/lib/caddy/admin.sock";

const statusOf = async (...args: string[]) => (await fromPeer("-o", "/dev/null", "-w", "%{http_code}", ...args)).stdout;
const answers = (status: string, ...args: string[]) =>
  waitFor(`${args.at(-1)} to answer ${status}`, 180, async () => (await statusOf(...args)) === status);

async function headersOf(url: string) {
  const headers = JSON.parse((await fromPeer("-o", "/dev/null", "-w", "%{header_json}", url)).stdout);
  return [headers["strict-transport-security"], headers["x-content-type-options"]];
}

export async function expectPrivateAdminApi(address: string) {
  const ask = `curl -s -o /dev/null -w '%{http_code} ' -H 'Host;' --unix-socket ${SOCKET} http://caddy/config/ || :`;
  const script = `pid=$(systemctl show -p MainPID --value caddy)
    systemctl reload caddy; systemctl reload caddy
    test "$(systemctl show -p MainPID --value caddy)" = "$pid"
    for user in root caddy ops www-data; do runuser -u $user -- ${ask}; done
    ss -Hltnp | awk '/"caddy"/ { print $4 }' | sort | xargs`;
  expect(await onGuest(address, script)).toBe("200 200 000 000 *:443 *:80");
}

/** The registry sends `nosniff` or not as its version has it, so a server on the app's port stands for an app's own. */
export async function expectDefaultHeaders({ address, domain }: AllInOne) {
  const defaults = [["max-age=31536000"], ["nosniff"]];
  expect(await headersOf(`https://${domain}/`)).toEqual(defaults);
  expect(await headersOf(`https://registry.${domain}/v2/`)).toEqual(defaults);

  const app = await onGuest(
    address,
    `cat >/run/own-header.py <<'END'
from http.server import BaseHTTPRequestHandler, HTTPServer
class App(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(401)
        self.send_header(*self.path[1:].split("/"))
        self.end_headers()
HTTPServer(("127.0.0.1", 8000), App).serve_forever()
END
    docker stop $(docker ps -qf name=forge-app); systemd-run -q -u own-header python3 /run/own-header.py`,
  );
  try {
    const ownHsts = `https://${domain}/Strict-Transport-Security/max-age=0`;
    await answers("401", ownHsts);
    expect(await headersOf(ownHsts)).toEqual([["max-age=0"], ["nosniff"]]);
    expect(await headersOf(`https://${domain}/X-Content-Type-Options/own`)).toEqual([defaults[0], ["own"]]);
    // The app's 401 is no wrong login to the registry.
    const logged = () => onGuest(address, "journalctl --sync; journalctl -u caddy -o cat | grep -c log.access || :");
    const before = await logged();
    expect(await statusOf("-u", "player:wrong", ownHsts)).toBe("401");
    expect(await logged()).toBe(before);
  } finally {
    await onGuest(address, `systemctl stop own-header; docker start ${app}`);
  }
  await answers("200", `https://${domain}/`);
}

export async function expectConfinedContainers(address: string) {
  const script = `for id in $(docker ps -q); do
      grep -E '^(CapBnd|NoNewPrivs)' /proc/$(docker inspect -f '{{.State.Pid}}' $id)/status | xargs
    done`;
  expect((await onGuest(address, script)).split("\n")).toEqual(Array(2).fill("CapBnd: 0000000000000000 NoNewPrivs: 1"));
  // Docker discards the limit on a guest that has no pids controller. Compose's reading of the file is left to ask.
  const limits = `if [ "$(docker info -f '{{.PidsLimit}}')" = true ]; then docker inspect -f '{{.HostConfig.PidsLimit}}' $(docker ps -q)
    else for name in app registry; do (cd /opt/forge/$name; docker-compose config | sed -n 's/ *pids_limit: //p'); done; fi`;
  expect(await onGuest(address, limits)).toBe("1024\n1024");
}

/** Leaves the peer unbanned. */
export async function expectThrottledLogins({ address, domain, registryLogin }: AllInOne, family: "-4" | "-6" = "-4") {
  const url = `https://registry.${domain}/v2/`;
  const right = [family, "-u", `${registryLogin.user}:${registryLogin.password}`, url];
  const repeat = (times: number, ...args: string[]) => fromPeer(family, ...args, `${url}?try=[1-${times}]`);
  const jail = (command: string) => onGuest(address, `fail2ban-client ${command}`);
  const failures = async () => Number(/Total failed:\s+(\d+)/.exec(await jail("status forge-registry"))![1]);

  await jail("reload --restart --unban forge-registry");
  const earlier = await failures();
  await repeat(15);
  await repeat(1, "-u", "forge:wrong");
  await waitFor("the wrong login to be counted", 60, async () => (await failures()) > earlier);
  expect([await failures(), await statusOf(...right)]).toEqual([earlier + 1, "200"]);

  await repeat(9, "-u", "forge:wrong", "-H", `Host: REGISTRY.${domain}:443`);
  await answers("429", ...right);
  expect(await statusOf(family, `https://${domain}/`)).toBe("200");
  expect(await onGuest(address, "fail2ban-client get sshd banip")).toBe("");
  expect((await fromPeer(family, "--http0.9", "-m", "3", `http://${domain}:22/`)).stdout).toContain("SSH-2.0");
  expect(await onGuest(address, `curl -sk -o /dev/null -w '%{http_code}' --connect-to ::127.0.0.1 ${url}`)).toBe("401");

  await jail("unban --all");
  await answers("200", ...right);
}

/** Kills every service and container this many times, each time as soon as it is back. */
export async function expectToSurviveCrashes({ address, domain }: AllInOne, times: number) {
  const script = `crash() {
      local pid old=0 round
      for round in $(seq 0 ${times}); do
        SECONDS=0
        until pid=$("$@" 2>/dev/null) && [[ $pid != 0 && $pid != "$old" ]]; do
          ((SECONDS < 120)) || { echo "\${*: -1} stayed down after $round crashes"; return; }
          sleep 0.2
        done
        ((round == ${times})) || kill -KILL "$pid" || :
        old=$pid
      done
    }
    unit() { systemctl is-active -q "$1" && systemctl show -p MainPID --value "$1"; }
    for name in $(docker ps --format '{{.Names}}'); do crash docker inspect -f '{{.State.Pid}}' "$name" & done; wait
    for name in caddy ssh fail2ban unattended-upgrades; do crash unit $name & done
    { crash unit containerd; crash unit docker; } &
    # The kernel's WireGuard has no process.
    [[ ! -S /run/wireguard/wg0.sock ]] || crash unit wg-quick@wg0 &
    wait`;
  expect(await onGuest(address, script)).toBe("");
  await answers("200", `https://${domain}/`);
  await answers("401", `https://registry.${domain}/v2/`);
  await onGuest(
    address,
    "wg show wg0; timeout 60 sh -c 'until fail2ban-client status forge-registry; do sleep 1; done'",
  );
}

export async function expectProtectedServices(server: AllInOne, crashes: number) {
  await expectPrivateAdminApi(server.address);
  await expectDefaultHeaders(server);
  await expectConfinedContainers(server.address);
  await expectThrottledLogins(server);
  await expectToSurviveCrashes(server, crashes);
}
