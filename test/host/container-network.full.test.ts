import { it } from "vitest";
import { PHASES, planPhase, type ServerPlan } from "../../host/phases";
import { describeLab, lab, waitFor } from "../support/lab";
import { fromPeer, onGuest } from "../support/tenants";
import { newLaptop } from "../tenants/days";
import {
  answersOverIpv6,
  expectContained,
  expectDockerWorks,
  expectRealVisitors,
  reachedFrom,
  runWebContainer,
  TELLS_VISITOR,
} from "./container-network";
import { asOps, labPlan, makeKey, Server, stepsThat } from "./guest";
import { EXISTING } from "./plans";

const SUITES = ["bookworm", "trixie"] as const;
const PEER = "10.13.13.9";
const APP = "forge-app_default";
const NETWORK_PHASES = ["hardening", "services"] as const;
const RULES = "docker's firewall rules";
const owner = makeKey("owner");

const web = {
  image: "busybox",
  command: ["sh", "-c", `echo up >/data/index.html; ${TELLS_VISITOR}`],
  ports: ["8000:80", "1337:80", "1338:80"],
  // An anonymous volume, which is lost if its container is removed and not replaced.
  volumes: ["/data"],
  stop_signal: "SIGKILL",
};
const compose = { services: { web } };

describeLab("the containers' network", () => {
  it.concurrent.for(SUITES)(
    "on a %s server that was created",
    { timeout: 3_000_000 },
    async (suite, { expect, onTestFinished }) => {
      const laptop = await newLaptop();
      onTestFinished(() => lab().removeMachine(laptop.address));
      const privateKey = await onGuest(laptop.address, "wg genkey");
      const publicKey = await onGuest(laptop.address, `wg pubkey <<<${privateKey}`);
      const planWith = (openPorts: number[], app = {}) =>
        labPlan({
          name: `net-${suite}`,
          baseDomain: `net-${suite}.test`,
          sshPort: 2222,
          servers: [{ openPorts }],
          app: { compose, ...app },
          vpn: { peers: [{ name: "laptop", publicKey, address: PEER }] },
        });
      const [closed, open] = [planWith([]), planWith([1337, 1339])];
      const server = await Server.created(closed, { suite }, onTestFinished);
      const { ipv4: address, id } = server.guest;
      const site = `net-${suite}.net-${suite}.test`;
      const apply = (plan: ServerPlan) => server.converge(asOps(2222), plan, NETWORK_PHASES);
      const drift = async (plan: ServerPlan) =>
        stepsThat("drifted", await server.converge(asOps(2222), plan, NETWORK_PHASES, "check"));

      await server.publish(closed);
      await server.converge(asOps(2222), closed, PHASES);
      const contained = async (networks: string[], withVpn: string[] = []) => {
        // The server learns where its peer is only from the peer's first packet.
        await laptop.connect(`[Interface]\nPrivateKey = ${privateKey}\nAddress = ${PEER}/32
[Peer]\nPublicKey = ${await server.shell("wg show wg0 public-key")}\nEndpoint = ${address}:51820
AllowedIPs = 10.13.13.0/24\nPersistentKeepalive = 5\n`);
        await expectContained(address, { sshPort: 2222, peer: PEER, networks, withVpn });
      };
      await contained(["bridge", APP]);
      await server.shell("docker exec $(docker ps -qf name=web) sh -c 'echo scores >/data/kept'");
      const keepsData = async () => expect((await fromPeer("-f", `https://${site}/kept`)).stdout).toBe("scores\n");

      // The first open port brings IPv6, to the app and to containers that are started by hand.
      await server.shell("echo 1 >/proc/sys/net/ipv6/conf/eth0/accept_ra");
      await apply(open);
      await expectRealVisitors(address, 1337);
      await keepsData();
      expect(await server.shell("cat /proc/sys/net/ipv6/conf/eth0/{forwarding,accept_ra}")).toBe("1\n2");
      const byHand = await runWebContainer(address, "-p 1339:80 -p 1340:80");
      await expectRealVisitors(address, 1339);
      expect(await drift(open)).toEqual([]);

      // Docker puts the IPv6 rules of a new network first, so these are made after the guard was loaded.
      await server.shell(`docker network create --ipv6 --subnet fd00:6::/64 six
      docker network create -o com.docker.network.bridge.name=games0 named`);
      await runWebContainer(address, "--restart always --network six --ip6 fd00:6::80 -p 1341:80");
      const staysClosed = async () => {
        const ports = [1338, 1340, 1341, 8000];
        expect(await Promise.all(ports.map((port) => answersOverIpv6(address, port)))).toEqual(ports.map(() => false));
      };
      await staysClosed();
      expect(await reachedFrom(address, "six", ["fd00:6::80 80"])).toHaveLength(1);
      expect(await reachedFrom(address, APP, ["fd00:6::80 80"])).toEqual([]);
      // A neighbour on the server's own link can route to a container's address.
      const neighbour = await server.shell(`unshare --net sleep 600 >/dev/null 2>&1 & pid=$!
      until [[ $(readlink /proc/$pid/ns/net) != $(readlink /proc/self/ns/net) ]]; do sleep 0.1; done
      ip link add lan0 type veth peer name eth0 netns $pid; ip addr add fd00:7::1/64 dev lan0 nodad; ip link set lan0 up
      nsenter -n -t $pid sh -ec 'ip link set eth0 up; ip addr add fd00:7::2/64 dev eth0 nodad; ip route add default via fd00:7::1'
      for target in fd00:7::1/443 fd00:6::80/80; do nsenter -n -t $pid timeout 6 bash -c "</dev/tcp/$target" && echo $target; done
      kill $pid`);
      expect(neighbour).toBe("fd00:7::1/443");
      expect(await drift(open)).toContain("container guard");
      await apply(open);
      const networks = ["bridge", APP, "six", "named"];
      await contained(networks);
      const fromLaptop =
        "exec 3<>/dev/tcp/10.13.13.1/1337; printf 'GET /cgi-bin/who HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3";
      expect(await onGuest(laptop.address, fromLaptop)).toContain(PEER);

      const pidsAndSettings = () =>
        server.shell(`docker inspect -f '{{.State.Pid}}' ${byHand} $(docker ps -qf name=web)
        cat /etc/docker/daemon.json; docker info -f '{{.LiveRestoreEnabled}}'`);
      const before = await pidsAndSettings();
      for (const [flush, ...steps] of [
        ["systemctl restart nftables", "firewall", "container guard", RULES],
        // Each command is found by one step.
        ["ip6tables -F INPUT; iptables -t mangle -F; iptables -t nat -F", "firewall", "container guard", RULES],
        ["iptables -t security -F; ip6tables -t nat -F POSTROUTING", "container guard", RULES],
      ] as const) {
        await server.shell(flush);
        expect([...new Set(await drift(open))], flush).toEqual(steps);
        await apply(open);
        expect(await drift(open), flush).toEqual([]);
        await expectDockerWorks(address, site);
        await expectRealVisitors(address, 1337);
      }
      expect(await pidsAndSettings()).toBe(before);
      await server.shell(`docker exec $(docker ps -qf name=web) nc -w 20 ${site} 443 </dev/null`);
      await keepsData();
      // Where a live restore leaves the chain.
      await server.shell("iptables -D FORWARD -j DOCKER-USER; iptables -A FORWARD -j DOCKER-USER");
      expect(await server.isOpen(1338)).toBe(false);
      await staysClosed();
      await contained(networks);

      await apply(planWith([1337, 1339], { vpnAccess: true }));
      await contained(["bridge", APP, "forge-registry_default"], [APP]);
      await expectRealVisitors(address, 1337);
      await apply(open);
      await keepsData();

      for (const command of ["ufw reload", "systemctl restart docker"]) {
        await server.shell(command);
        await contained(networks);
      }
      await server.shell("touch /run/old-boot; systemd-run --on-active=1 --timer-property=AccuracySec=1s reboot");
      const isBack = "test ! -e /run/old-boot && systemctl is-active docker caddy wg-quick@wg0 | grep -cx active";
      await waitFor("the reboot", 300, async () => {
        const outcome = await lab()
          .guestExec(id, ["sh", "-c", isBack])
          .catch(() => undefined);
        return outcome?.stdout.trim() === "3";
      });
      await contained(networks);
      await expectRealVisitors(address, 1337);
      await staysClosed();
      expect(await drift(open)).toEqual([]);
    },
  );

  it.concurrent.for(SUITES)(
    "on a %s server whose owner runs containers",
    { timeout: 1_800_000 },
    async (suite, { expect, onTestFinished }) => {
      const servers = [{ role: "app", ssh: EXISTING, openPorts: [1337] }];
      const plan = labPlan({ servers, app: { compose } });
      const server = await Server.existing(
        {
          suite,
          rootKeys: [owner.line],
          setup: `mkdir /etc/docker; echo '{"labels": ["owner=them"]}' >/etc/docker/daemon.json`,
        },
        onTestFinished,
      );
      const { ipv4: address } = server.guest;
      const root = { user: "root", port: 22, key: owner.path };
      await server.converge(root, plan, ["system", "packages"]);
      const theirs = await runWebContainer(address, "");
      const pid = () => server.shell(`docker inspect -f '{{.State.Pid}}' ${theirs}`);
      const before = await pid();
      expect(await reachedFrom(address, "bridge", [`${address} 22`])).toHaveLength(1);
      // As if the uplink were a bridge with a name like Docker's.
      await server.shell(`systemd-run -u lan unshare --net sleep 1800; pid=$(systemctl show lan -p MainPID --value)
      until [[ $(readlink /proc/$pid/ns/net) != $(readlink /proc/self/ns/net) ]]; do sleep 0.1; done
      ip link add br-lan type veth peer name eth0 netns $pid; ip addr add 10.7.0.1/24 dev br-lan; ip link set br-lan up
      nsenter -n -t $pid sh -ec 'ip link set eth0 up; ip addr add 10.7.0.2/24 dev eth0'`);

      const warnings = (await server.converge(root, plan, ["ready"])).flatMap((step) => step.warnings).join("\n");
      expect(warnings).toMatch(/no longer reach this server's sshd[^]*Docker will get IPv6/);
      const hardening = await server.converge(root, plan, NETWORK_PHASES);
      expect(hardening.flatMap((step) => step.warnings).join("\n")).toContain("gets IPv6 at the next reboot");
      await expectRealVisitors(address, 1337);
      expect(await answersOverIpv6(address, 1338)).toBe(false);
      expect(await pid()).toBe(before);
      expect(await server.shell("docker info -f '{{.Labels}} {{.LiveRestoreEnabled}}'")).toBe("[owner=them] false");
      await server.shell("systemd-run python3 -m http.server -d /srv 80");
      await waitFor("a server on port 80", 60, () => server.isOpen(80));
      expect(await reachedFrom(address, "bridge", [`${address} 22`, `${address} 80`])).toEqual([`${address} 80`]);
      const overLan =
        "nsenter -n -t $(systemctl show lan -p MainPID --value) timeout 20 bash -c 'head -c 4 </dev/tcp/10.7.0.1/22'";
      expect(await server.shell(overLan)).toBe("SSH-");
      expect(stepsThat("drifted", await server.converge(asOps(22), plan, NETWORK_PHASES, "check"))).toEqual([]);

      // Debian 12's Docker removes such a container when it restarts, even with live restore.
      await runWebContainer(address, "--rm --name fleeting");
      await server.shell("iptables -t nat -F");
      const repair = (await server.send(asOps(22), planPhase("services", plan))).find(({ step }) => step === RULES);
      expect(repair).toMatchObject(
        suite === "bookworm"
          ? { status: "failed", output: expect.stringContaining("fleeting") }
          : { status: "changed" },
      );
      expect(await server.shell("docker inspect -f '{{.State.Running}}' fleeting")).toBe("true");
    },
  );
});
