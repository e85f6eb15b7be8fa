import { afterAll, expect, it } from "vitest";
import { firstReleaseCommand } from "../support/first-release";
import { describeLab } from "../support/lab";
import { containersOn, idle, python, releasesOf, versionAt } from "../support/releases";
import { BASE, destroy, fromPeer, healthy, onGuest, scratch, specFile, up } from "../support/tenants";
import { type AppVariables, FLAWLESS, startTraffic, trafficApp } from "../support/traffic";
import { expectClean, succeeds } from "./days";

const SITE = `veteran.${BASE}`;

function spec(variables: AppVariables, hasVolume = false) {
  const web = hasVolume
    ? { ...trafficApp({ ...variables, APP_DATA: "/var/uploads" }), volumes: ["data:/var/uploads"] }
    : trafficApp(variables);
  // One volume with a name and one without.
  const store = idle({ volumes: ["kept:/var/uploads", "/var/log/CTFd"] });
  const compose = { services: { web, store, seed: python("pass") }, volumes: { data: {}, kept: {} } };
  return { name: "Veteran", wallClockCapSeconds: 900, servers: [{ role: "app" }], app: { compose } };
}

describeLab("releases on a Debian 12 server that release 0.1.0 built", () => {
  const released = firstReleaseCommand();
  let address: string;
  const inStore = async (script: string) =>
    onGuest(address, `docker exec ${(await containersOn(address)).store!.id} sh -c '${script}'`);
  async function underTraffic(work: () => Promise<unknown>) {
    const traffic = await startTraffic(SITE);
    await work();
    const report = await traffic.stop();
    expect(report).toMatchObject(FLAWLESS);
    return report;
  }
  const failing = (edited: object) => async () =>
    expect((await up(edited)).result.error!.output).toContain("was undone");
  afterAll(() => destroy("veteran"));

  it("is suspended and resumed before any up of this release, and a reboot does not resume it", async () => {
    address = (await released("up", specFile(spec({ APP_VERSION: "1" })))).servers[0].address;
    expect(await onGuest(address, "cut -d. -f1 /etc/debian_version")).toBe("12");
    await inStore("echo named >/var/uploads/a; echo anonymous >/var/log/CTFd/a");
    await succeeds(["suspend", "veteran"]);
    await succeeds(["reboot", "veteran"]);
    expect((await fromPeer("-o", "/dev/null", "-w", "%{http_code}", `https://${SITE}/`)).stdout).toBe("503");
    expect(await onGuest(address, "docker ps -q")).toBe("");
    await succeeds(["resume", "veteran"]);
    expect(await versionAt("veteran")).toBe("1");
    expect(await inStore("cat /var/uploads/a /var/log/CTFd/a")).toBe("named\nanonymous");
  });

  it("fails no request in its very first release, and can return to what it ran before", async () => {
    expect((await underTraffic(() => healthy(spec({ APP_VERSION: "2" })))).versions).toEqual(["1", "2"]);
    // That release restarted it for ever.
    expect((await containersOn(address)).seed!.state).toBe("exited");
    expect((await releasesOf("veteran")).map(({ number }) => number)).toEqual([2, 1]);
    await succeeds(["rollback", "veteran"]);
    expect(await versionAt("veteran")).toBe("1");
    await expectClean("veteran");
  });

  it("fails no request in a bad release, in one with a volume, or in a backup", async () => {
    await underTraffic(failing(spec({ APP_VERSION: "3", APP_CRASH: "start" })));
    await underTraffic(() => healthy(spec({ APP_VERSION: "4" }, true)));
    expect((await underTraffic(() => healthy(spec({ APP_VERSION: "5" }, true)))).versions).toEqual(["4", "5"]);
    const { longestWaitMs } = await underTraffic(failing(spec({ APP_VERSION: "6", APP_CRASH: "start" }, true)));
    console.log(`The longest wait was ${longestWaitMs} ms.`);
    await underTraffic(() => succeeds(["backup", "veteran", "--repo", scratch()]));
    expect(await versionAt("veteran")).toBe("5");
  });

  it("keeps its volumes when their service gets a new container", async () => {
    const { store } = await containersOn(address);
    const edited = spec({ APP_VERSION: "5" }, true);
    await healthy({ ...edited, app: { ...edited.app, env: { GREETING: "hello" } } });
    expect((await containersOn(address)).store!.id).not.toBe(store!.id);
    expect(await inStore("cat /var/uploads/a /var/log/CTFd/a")).toBe("named\nanonymous");
  });
});
