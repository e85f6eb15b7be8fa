import { spawn } from "node:child_process";
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { describeLab, lab, waitFor } from "../support/lab";
import { plainPulumi } from "../support/pulumi";
import { IMAGE, containersOn, idle, imageArchive, python, releasesOf, versionAt } from "../support/releases";
import {
  BASE,
  HIVEFORGE,
  auditRecords,
  destroy,
  healthy,
  onGuest,
  phasesRun,
  scratch,
  specFile,
  up,
} from "../support/tenants";
import { type AppVariables, FLAWLESS, startTraffic, trafficApp } from "../support/traffic";
import { expectClean, succeeds } from "./days";

const web = (APP_VERSION: string, more: AppVariables = {}) => trafficApp({ APP_VERSION, ...more });
const isTrying = async (address: string) => (await onGuest(address, "ls /var/lib/forge/releases")).includes("trying");

describeLab("releases that go wrong", () => {
  let address: string;
  const spec = (services: object, rest: object = {}) => ({
    name: "Shaky",
    servers: [{ role: "app" }],
    app: { compose: { services: { worker: idle(), seed: python("pass"), ...services }, ...rest } },
  });
  const failure = async (edited: object) => {
    const { code, result } = await up(edited);
    expect({ code, phase: result.error?.phase }).toEqual({ code: 1, phase: "services" });
    return result.error!.output;
  };
  /** Starts an `up`, and returns once the script on the guest has seen the moment. */
  async function upUntil(edited: object, moment: string) {
    const [file, ...args] = lab().command([...HIVEFORGE, "up", specFile(edited)]);
    const child = spawn(file!, args, { env: lab().env, stdio: "ignore" });
    const ended = new Promise((resolve) => child.on("close", resolve));
    await onGuest(address, `until ${moment}; do ((SECONDS < 150)); sleep 0.1; done`);
    return { child, ended };
  }
  const reboot = async (how: string) => {
    const bootId = async () => (await lab().guestExec(address, ["cat", "/proc/sys/kernel/random/boot_id"])).stdout;
    const before = await bootId();
    await lab().guestExec(address, ["systemctl", "reboot", ...(how ? [how] : [])]);
    await waitFor("the boot", 180, async () => ![before, ""].includes(await bootId().catch(() => "")));
  };
  afterAll(() => destroy("shaky"));

  it.for([
    ["keeps restarting", python("sys.exit('no queue')"), /no queue\nThe service worker keeps restarting/],
    ["exits", python("print('bye'); sys.exit(3)", { restart: "no" }), /bye\nThe service worker exited with code 3/],
    [
      "fails its health check",
      idle({ healthcheck: { test: ["CMD", "python3", "-c", "exit('sick')"], interval: "1s", retries: 2 } }),
      /said: sick\nThe service worker fails its health check/,
    ],
  ] as const)("undoes the whole release when another service %s", async ([, worker, said]) => {
    address ??= (await healthy(spec({ web: web("1") }))).servers[0]!.address!;
    const traffic = await startTraffic(`shaky.${BASE}`);
    expect(await failure(spec({ web: web("2"), worker }))).toMatch(said);
    expect(await traffic.stop()).toMatchObject(FLAWLESS);
    expect([await versionAt("shaky"), (await containersOn(address)).worker!.state]).toEqual(["1", "running"]);
  });

  it("keeps the old web service when the migration fails, or an image cannot be pulled", async () => {
    const before = await containersOn(address);
    const depends_on = { migrate: { condition: "service_completed_successfully" } };
    const migrate = python("sys.exit('no such column')");
    expect(await failure(spec({ web: { ...web("2"), depends_on }, migrate }))).toMatch(/no such column[^]*was undone/);
    expect(await failure(spec({ web: web("2"), worker: { image: "no/such:1" } }))).toContain("nothing was changed");
    expect(await containersOn(address)).toEqual(before);
  });

  it("undoes a bad release by itself after the command is killed", async () => {
    const traffic = await startTraffic(`shaky.${BASE}`);
    const bad = spec({ web: web("2", { APP_CRASH: "start", APP_START_SECONDS: "5" }) });
    const { child } = await upUntil(bad, "docker inspect forge-app-temporary &>/dev/null");
    child.kill("SIGKILL");
    await waitFor("the undo", 90, async () => !(await isTrying(address)));
    expect(await traffic.stop()).toMatchObject({ ...FLAWLESS, versions: ["1"] });
    expect(
      await onGuest(address, "jq -r .services.web.environment.APP_VERSION /opt/forge/app/docker-compose.yml"),
    ).toBe("1");
  });

  it("is undone when the program that releases is killed while the second container serves", async () => {
    const { ended } = await upUntil(
      spec({ web: web("2", { APP_START_SECONDS: "3" }) }),
      "iptables -w -t nat -S FORGE-APP &>/dev/null",
    );
    await onGuest(address, "systemctl kill --kill-whom=main -s KILL forge-release");
    expect(await ended).toBe(1);
    expect([await versionAt("shaky"), Object.keys(await containersOn(address)).sort()]).toEqual([
      "1",
      ["seed", "web", "worker"],
    ]);
  });

  it("is undone at the next boot after a crash of the server, and the next up converges", async () => {
    const next = spec({ web: web("2", { APP_START_SECONDS: "3" }) });
    const { ended } = await upUntil(next, "iptables -w -t nat -S FORGE-APP &>/dev/null && sleep 3");
    await reboot("-ff");
    await ended;
    await waitFor("the undo", 120, async () => !(await isTrying(address)) && (await versionAt("shaky")) === "1");
    await healthy(next);
    expect(await versionAt("shaky")).toBe("2");
    await expectClean("shaky");
  });

  it("starts a service again after a reboot though it ended with 0, and no finished job", async () => {
    const [{ seed }, version] = [await containersOn(address), await versionAt("shaky")];
    await reboot("");
    await waitFor(
      "the worker",
      120,
      async () => (await containersOn(address).catch(() => undefined))?.worker!.state === "running",
    );
    expect((await containersOn(address)).seed).toEqual(seed);
    await waitFor("the site", 120, async () => (await versionAt("shaky")) === version);
  });

  it("makes an edited network anew, and refuses an edit of a volume", async () => {
    const services = { web: web("2"), worker: idle({ volumes: ["queue:/var/uploads"] }) };
    const networks = { default: { ipam: { config: [{ subnet: "172.29.7.0/24" }] } } };
    const traffic = await startTraffic(`shaky.${BASE}`);
    await healthy(spec(services, { networks, volumes: { queue: {} } }));
    expect(await traffic.stop()).toMatchObject(FLAWLESS);
    expect(await onGuest(address, "docker network inspect forge-app_default")).toContain("172.29.7.0/24");
    const queue = { driver_opts: { type: "tmpfs", device: "tmpfs" } };
    const { code, stderr } = await up(spec(services, { networks, volumes: { queue } }));
    expect([code, stderr]).toEqual([2, expect.stringContaining("Docker cannot alter one")]);
  });
});

describeLab("the images of releases", () => {
  let address: string;
  const PASSWORD = "a-password-for-the-registry";
  const archive = join(scratch(), "site.tar");
  const spec = (image: string, app: object, more: object = {}) => ({
    name: "Built",
    registryPassword: PASSWORD,
    app: { compose: { services: { web: { ...trafficApp(), image, ...more } } }, ...app },
  });
  const loads = () => auditRecords("built").filter(({ command }) => `${command}`.startsWith("load_local_image")).length;
  afterAll(() => destroy("built"));

  it("starts a new tenant from an archive, sends it once, and takes a new build for a release", async () => {
    const local = spec("site:dev", { localImages: [await imageArchive("site:dev", "a", archive)] });
    address = (await healthy(local)).servers[0]!.address!;
    await healthy(local, ["--repair"]);
    expect([await versionAt("built"), loads()]).toEqual(["a", 1]);

    await imageArchive("site:dev", "b", archive);
    expect(phasesRun(await healthy(local))).toEqual(["all-in-one services", "all-in-one healthcheck"]);
    expect(await versionAt("built")).toBe("b");
    await succeeds(["rollback", "built"]);
    expect([await versionAt("built"), loads()]).toEqual(["a", 2]);
    await expectClean("built");
  });

  it("sends an image of this machine's Docker", async () => {
    // This machine has no Docker. The stand-in answers the two questions that hiveforge asks.
    const [folder, saved] = [scratch(), await imageArchive("site:mine", "c")];
    writeFileSync(join(folder, "docker"), `#!/bin/sh\nif [ "$1" = save ]; then cat ${saved}; else echo sha256:c; fi\n`);
    chmodSync(join(folder, "docker"), 0o755);
    await healthy(spec("site:mine", { localImages: ["site:mine"] }), [], {
      env: { PATH: `${folder}:${process.env.PATH}` },
    });
    expect(await versionAt("built")).toBe("c");
  });

  it("pulls with a login that stays off the disk, follows a tag, and goes back by digest", async () => {
    const image = "localhost:5000/site:latest";
    const push = (version: string) =>
      onGuest(
        address,
        `export DOCKER_CONFIG=$(mktemp -d -p /run); docker login -u forge -p ${PASSWORD} localhost:5000 2>&1
        old=$(docker images -q ${image}); made=$(docker create -e APP_VERSION=${version} site:mine)
        docker commit "$made" localhost:5000/site:next; docker rm "$made"
        docker tag localhost:5000/site:next ${image}; docker push -q ${image}
        if [[ $old ]]; then docker tag "$old" ${image}; else docker rmi ${image}; fi
        docker rmi localhost:5000/site:next; rm -r "$DOCKER_CONFIG"`,
      );
    const login = (password: string) => ({ registries: [{ host: "localhost:5000", user: "forge", password }] });
    const always = spec(image, login(PASSWORD), { pull_policy: "always" });
    await onGuest(address, `docker pull -q ${IMAGE}`);
    await push("d");
    const refused = await up(spec(image, login("a-wrong-password")));
    expect(refused.result.error!.output).toContain("Could not log in to localhost:5000");
    await healthy(always);
    expect(
      await onGuest(address, "grep -rls auths /root /home /etc/docker /var/lib/forge /opt/forge/app /run/forge* || :"),
    ).toBe("");

    await push("e");
    await healthy(always, ["--repair"]);
    expect(await versionAt("built")).toBe("e");
    const [, before] = await releasesOf("built");
    await succeeds(["rollback", "built"]);
    expect([await versionAt("built"), (await releasesOf("built"))[0]!.images]).toEqual(["d", before!.images]);
  });

  it("has removed its own older images, and not one that somebody else pulled", async () => {
    const ids = "docker images -q --no-trunc | sort -u | xargs docker inspect -f '{{.Config.Env}}'";
    expect((await onGuest(address, ids)).match(/APP_VERSION=[ab]\b/g)).toBeNull();
    expect(await onGuest(address, `docker images -q ${IMAGE}`)).not.toBe("");
  });
});

describeLab("a release on two servers, under plain Pulumi", () => {
  afterAll(() => destroy("twins"));

  it("reaches the second server only once the first is healthy", async () => {
    const stack = plainPulumi("twins");
    const app = (service: object) => ({ compose: { services: { web: service } } });
    const servers = ["one", "two"].map((label) => ({ role: "app", label }));
    await stack.pulumi("stack", "init");
    writeFileSync(
      stack.settings,
      JSON.stringify({
        config: { "hiveforge:tenant": { name: "Twins", baseDomain: BASE, servers, app: app(web("1")) } },
      }),
    );
    await stack.up();

    const since = auditRecords("twins").length;
    stack.edit({ app: app(web("2", { APP_CRASH: "start" })) });
    const failed = await stack.attempt(["up", "--yes", "--skip-preview"]);
    expect(failed.code).not.toBe(0);
    expect(failed.stdout + failed.stderr).toContain("was undone");
    const begun = auditRecords("twins")
      .slice(since)
      .filter(({ kind }) => kind === "intent");
    expect(begun.map(({ server, phase }) => `${server} ${phase}`)).toEqual(["one services"]);

    stack.edit({ app: app(web("3")) });
    await stack.up();
    expect([await versionAt("twins"), await versionAt("two.twins")]).toEqual(["3", "3"]);
    expect((await releasesOf("twins")).map(({ number }) => number)).toEqual([2, 1]);
  });
});
