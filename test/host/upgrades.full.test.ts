import { expect, it } from "vitest";
import { PHASES, planPhase } from "../../host/phases";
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
  it("stops the services of the old one, which come back with their data", async () => {
    const planAs = (role: string) => labPlan({ name: "Roles", servers: [{ label: "one", role }] });
    const [all, vpn, app] = [planAs("all-in-one"), planAs("vpn"), planAs("app")];
    const server = await Server.created(all);
    const ops = asOps(22);
    const running = () =>
      server.shell(`docker ps --format '{{.Label "com.docker.compose.project"}}' | sort
        for unit in caddy wg-quick@wg0; do ! systemctl is-active -q $unit || echo $unit; done`);
    await server.publish(all);
    await server.converge(ops, all, ["ready", "services", "tls"]);
    await server.shell("docker exec forge-app-app-1 touch /var/uploads/kept; touch /etc/forge/cloudflare.ini");

    await server.converge(ops, vpn, ["services"]);
    expect(await running()).toBe("wg-quick@wg0");
    await server.shell("test ! -e /etc/forge/cloudflare.ini");
    expect(stepsThat("drifted", await server.converge(ops, vpn, ["services"], "check"))).toEqual([]);

    await server.converge(ops, app, ["services", "tls", "healthcheck"]);
    expect(await running()).toBe("forge-app\ncaddy");
    await server.shell("docker exec forge-app-app-1 test -e /var/uploads/kept");
  });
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
