import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { PHASES, phasesOf, planPhase } from "../../host/phases";
import { folder, write } from "../spec/helpers";
import { GRUB_DISKS, GRUB_INSTALLS, grubUpgradeIsDue, outdatedGrub } from "../support/grub";
import { describeLab, lab } from "../support/lab";
import { asOps, labPlan, makeKey, Server, stepsThat } from "./guest";
import { EXISTING } from "./plans";

const GONE = "/dev/disk-of-the-machine-that-built-the-image";
const UPGRADE = "DEBIAN_FRONTEND=noninteractive apt-get -qy dist-upgrade";
const GRUB_STATE = `dpkg --audit; dpkg-query -Wf '\${Version}\\n' grub-pc | grep old || :; cat ${GRUB_INSTALLS}`;
const owner = makeKey("owner");

describeLab("an upgrade of grub-pc", () => {
  it("fails neither first boot nor a later run of apt, and writes only to a disk that GRUB boots from", async () => {
    const plan = labPlan({ servers: [{ role: "vpn" }] });
    const server = await Server.created(plan, { setup: outdatedGrub(GONE) });
    await server.converge(asOps(22), plan, ["ready"]);
    expect(await server.shell(GRUB_STATE)).toBe("");

    const { booting, blank } = GRUB_DISKS;
    for (const disks of ["", blank, `${booting}, ${GONE}`]) {
      expect(await server.shell(`${grubUpgradeIsDue(disks)}${UPGRADE} >&2; ${GRUB_STATE}`), disks).toBe("");
    }
    expect(await server.shell(`${grubUpgradeIsDue(GONE)}unattended-upgrade >&2; ${GRUB_STATE}`)).toBe("");
    expect(await server.shell(`${grubUpgradeIsDue(booting)}${UPGRADE} >&2; ${GRUB_STATE}`)).toBe(booting);
  });

  it("is finished on an existing server where it has failed, and passes there before hardening", async () => {
    const plan = labPlan({ servers: [{ role: "vpn", ssh: { ...EXISTING, upgrade: true } }] });
    const server = await Server.existing({ suite: "bookworm", rootKeys: [owner.line], setup: outdatedGrub(GONE) });
    const root = { user: "root", port: 22, key: owner.path };
    expect(await server.shell(`! ${UPGRADE} 2>&1`)).toContain("You must correct your GRUB install devices");

    const mended = (await server.converge(root, plan, ["system"])).find(({ step }) => step === "mend dpkg");
    expect(mended).toMatchObject({ status: "changed", warnings: [expect.stringContaining(GONE)] });
    expect(await server.shell(GRUB_STATE)).toBe("");

    await server.shell(grubUpgradeIsDue(""));
    expect(stepsThat("changed", await server.converge(root, plan, ["system"]))).toEqual(["apt-get dist-upgrade"]);
    expect(await server.shell(GRUB_STATE)).toBe("");
  });
});

describeLab("a change of role", () => {
  it.for(["bookworm", "trixie"] as const)(
    "on %s removes the old services, which come back with their data",
    async (suite) => {
      mkdirSync(join(folder, "roles/state"), { recursive: true });
      write("roles/state/seed", "as shipped");
      write("roles/app.conf", "password = the-mounted-secret");
      const volumes = ["data:/named", "/anonymous", "./state:/bound", "./app.conf:/app.conf:ro"];
      const services = {
        web: { image: "ctfd/ctfd:3.8.7", ports: ["8000:8000"] },
        worker: { image: "busybox", command: "sleep 9999", stop_signal: "SIGKILL", environment: ["FLAG"], volumes },
      };
      const compose = write("roles/compose.json", JSON.stringify({ services, volumes: { data: {} } }));
      const app = { compose, secretEnv: { FLAG: "the-variable-secret" } };
      const planAs = (role: string) =>
        labPlan({
          name: `roles-${suite}`,
          baseDomain: `roles-${suite}.test`,
          ...(role !== "vpn" && { app }),
          servers: [{ label: "one", role }],
        });
      const [all, vpn, appOnly] = [planAs("all-in-one"), planAs("vpn"), planAs("app")];
      const server = await Server.created(all, { suite });
      const ops = asOps(22);
      const present = async () => {
        const listed =
          await server.shell(`set +e; docker ps --format '{{.Label "com.docker.compose.project"}}' | sort -u
        for unit in caddy wg-quick@wg0 forge-release-recover; do ! systemctl is-enabled -q $unit 2>/dev/null || echo $unit; done
        ip -br link | grep -o ^wg0; fail2ban-client status | grep -o forge-registry | sed 's/.*/jail/'
        ufw status | grep -oE '^(443/tcp|51820/udp)' | sort -u; ss -Hlnt | grep -oE ':(443|5000|8000) ' | sort -u`);
        return listed.split(/\s+/).filter(Boolean).join(" ");
      };
      const inWorker = (script: string) => server.shell(`docker exec $(docker ps -qf name=worker) sh -c '${script}'`);
      const secretFiles = () =>
        server.shell(`set +e; grep -rlsE 'the-(mounted|variable)-secret' /opt/forge /var/lib/forge /var/lib/docker/containers
        ls /opt/forge/registry/auth; grep -ls roles-${suite} /etc/caddy/Caddyfile /var/lib/forge/Caddyfile.good || :`);
      const become = async (plan: typeof all) => {
        const phases = phasesOf(plan.server).slice(3);
        await server.converge(ops, plan, phases);
        expect(stepsThat("drifted", await server.converge(ops, plan, ["services"], "check"))).toEqual([]);
      };
      await server.publish(all);
      await server.converge(ops, all, ["ready", "services", "tls"]);
      await inWorker("echo kept | tee /named/a /anonymous/a /bound/seed");
      await server.shell("echo kept >/opt/forge/registry/data/a; touch /etc/forge/cloudflare.ini");
      const [whole, key] = [await present(), await server.shell("wg show wg0 public-key")];
      expect(whole).toMatch(/forge-app forge-registry caddy wg-quick@wg0 forge-release-recover wg0 jail 443/);
      expect(await secretFiles()).toMatch(/app\.conf[^]*htpasswd[^]*Caddyfile/);

      await become(vpn);
      expect([await present(), await secretFiles()]).toEqual(["wg-quick@wg0 wg0 51820/udp", ""]);
      await server.shell("test ! -e /etc/forge/cloudflare.ini");

      await become(appOnly);
      expect(await present()).toBe("forge-app caddy forge-release-recover 443/tcp :443 :8000");
      expect(await inWorker("cat /named/a /anonymous/a /bound/seed")).toBe("kept\nkept\nkept");
      await server.shell("test ! -e /etc/wireguard/wg0.conf");

      await become(all);
      expect(await present()).toBe(whole);
      expect(await server.shell("wg show wg0 public-key; cat /opt/forge/registry/data/a")).toBe(`${key}\nkept`);
    },
  );
});

describeLab("the app's containers", () => {
  it.for(["bookworm", "trixie"] as const)("on %s lose a secret, and are otherwise left running", async (suite) => {
    const planWith = (environment: string[], more = {}) => {
      const idle = { image: "busybox", command: "sleep 9999", stop_signal: "SIGKILL" };
      const services = {
        web: { image: "ctfd/ctfd:3.8.7", ports: ["8000:8000"] },
        worker: { ...idle, environment: ["FLAG"] },
        challenge: { ...idle, environment },
        started: { ...idle, environment, profiles: ["later"] },
        stopped: { ...idle, environment, profiles: ["later"] },
        unused: { ...idle, environment, profiles: ["later"] },
        ...more,
      };
      return labPlan({ name: `secrets-${suite}`, app: { compose: { services }, secretEnv: { FLAG: "the-flag-1" } } });
    };
    const [before, after] = [planWith(["FLAG"]), planWith([])];
    const server = await Server.created(before, { suite });
    const ops = asOps(22);
    await server.publish(before);
    await server.converge(ops, before, ["ready", "services", "tls"]);
    await server.shell(`cd /opt/forge/app; docker-compose up -d started; docker-compose up --no-start stopped`);
    const containers = (format: string) =>
      server.shell(`docker inspect --format '{{index .Config.Labels "com.docker.compose.service"}} ${format}' \
        $(docker ps -aq) | sort`);
    const holders = async () => (await containers("{{.Config.Env}}")).match(/^\w+(?= .*the-flag-1)/gm);
    const processes = async () => [
      (await containers("{{.State.Pid}}")).match(/^(web|worker|registry) .*/gm),
      await server.shell("systemctl show -p InvocationID docker caddy ssh fail2ban wg-quick@wg0"),
    ];
    expect(await holders()).toEqual(["challenge", "started", "stopped", "web", "worker"]);
    const running = await processes();

    expect(stepsThat("changed", await server.converge(ops, after, PHASES.slice(2, -1)))).toEqual([
      "file /opt/forge/app/docker-compose.yml",
      "file /opt/forge/app/docker-compose.override.yml",
      "compose forge-app",
    ]);
    expect(await holders()).toEqual(["web", "worker"]);
    expect((await containers("{{.State.Running}}")).match(/^(st|un).*/gm)).toEqual(["started true", "stopped false"]);
    expect(await processes()).toEqual(running);

    const fault = await lab().addFault({ service: "images", path: "^registry-1.docker.io/", effect: "throttle" });
    const limited = await server.send(ops, planPhase("services", planWith([], { db: { image: "postgres:17" } })));
    await lab().clearFault(fault);
    expect(limited.at(-1)!.output).toMatch(/\nDocker Hub's limit on pulls.*docker login.*$/);

    // ghcr.io does not decide alone either.
    const outage = await lab().addFault({ service: "images", path: "^ghcr.io/", effect: "fail", status: 404 });
    await server.converge(ops, planWith([], { older: { image: "ctfd/ctfd:3.8.1" } }), ["services"]);
    await lab().clearFault(outage);
    expect(await lab().faultHits(outage)).toBeGreaterThan(0);
  });
});
