import { expect } from "vitest";
import { ipv6Of, PEER } from "../../lab/network/addresses";
import { waitFor } from "../support/lab";
import { fromPeer, onGuest } from "../support/tenants";

/** For busybox: serves /data, and at /cgi-bin/who the visitor's address as the container sees it. */
export const TELLS_VISITOR = `mkdir -p /data/cgi-bin; cd /data
  printf '#!/bin/sh\\necho; env | sed -n s/^REMOTE_ADDR=//p\\n' >cgi-bin/who; chmod +x cgi-bin/who; exec httpd -f -p 80`;

/** A container like that, started by hand. Returns its id. */
export const runWebContainer = (address: string, flags: string) =>
  onGuest(address, `docker run -d --stop-signal KILL ${flags} busybox sh -c "$(cat <<'END'\n${TELLS_VISITOR}\nEND\n)"`);

export async function expectRealVisitors(address: string, port: number) {
  const seenAt = (host: string) =>
    waitFor(`${host}:${port} to answer`, 30, async () => {
      const { stdout } = await fromPeer("-f", "-m", "5", `http://${host}:${port}/cgi-bin/who`);
      return stdout.trim().replace(/^\[(::ffff:)?|\]$/g, "") || undefined;
    });
  expect([await seenAt(address), await seenAt(`[${ipv6Of(address)}]`)]).toEqual([PEER, ipv6Of(PEER)]);
}

export const answersOverIpv6 = async (address: string, port: number) =>
  (await fromPeer("-m", "3", `http://[${ipv6Of(address)}]:${port}/`)).code === 0;

/** Those of the targets, each `HOST PORT`, that a new container on this network can connect to. */
export async function reachedFrom(address: string, network: string, targets: string[]) {
  const script = 'for target; do { nc -w 4 $target </dev/null >/dev/null 2>&1 && echo "$target"; } & done; wait';
  const words = targets.map((target) => `'${target}'`).join(" ");
  const output = await onGuest(address, `docker run --rm --network ${network} busybox sh -c '${script}' - ${words}`);
  return targets.filter((target) => output.split("\n").includes(target));
}

interface Containment {
  sshPort?: number;
  /** The address of a connected VPN peer that runs sshd. */
  peer: string;
  networks: string[];
  /** The networks that may reach the peer. */
  withVpn?: string[];
}

/** Each network reaches Caddy, and sshd by none of the same addresses. */
export async function expectContained(address: string, { sshPort = 22, peer, networks, withVpn = [] }: Containment) {
  const greets = `timeout 5 bash -c 'head -c 4 </dev/tcp/${peer}/22' || :`;
  await waitFor("the server to reach its peer", 60, async () => (await onGuest(address, greets)) === "SSH-");
  await Promise.all(
    networks.map(async (network) => {
      const addressesOf = `docker run --rm --network ${network} busybox sh -c 'ip route; ip -6 route' | awk '/^default/ { print $3 }'`;
      const gateways = (await onGuest(address, addressesOf)).split("\n");
      const hasIpv6 = gateways.some((gateway) => gateway.includes(":"));
      const hosts = [address, "10.13.13.1", ...gateways, ...(hasIpv6 ? [ipv6Of(address)] : [])];
      const caddy = hosts.map((host) => `${host} 443`);
      const targets = [...caddy, ...hosts.map((host) => `${host} ${sshPort}`), `${peer} 22`];
      const allowed = [...caddy, ...(withVpn.includes(network) ? [`${peer} 22`] : [])];
      expect(await reachedFrom(address, network, targets), network).toEqual(allowed);
    }),
  );
}

/** A new container can publish a port, resolve the site's name and connect to it. */
export async function expectDockerWorks(address: string, site: string) {
  await onGuest(address, `docker run --rm -p 127.0.0.1:8099:80 busybox nc -w 20 ${site} 443 </dev/null`);
}
