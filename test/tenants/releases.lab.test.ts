import { afterAll, expect, it } from "vitest";
import { describeLab, lab, waitFor } from "../support/lab";
import { IMAGE, containersOn, idle, python, releasesOf, versionAt } from "../support/releases";
import {
  BASE,
  auditRecords,
  destroy,
  fromPeer,
  healthy,
  hiveforge,
  hiveforgeJson,
  onGuest,
  up,
} from "../support/tenants";
import { type AppVariables, FLAWLESS, startTraffic, trafficApp } from "../support/traffic";
import { expectClean } from "./days";

const SITE = `shop.${BASE}`;
const DOMAIN = "www.shop-customer.test";
const MIGRATED = { depends_on: { migrate: { condition: "service_completed_successfully" } } };

function shop(variables: AppVariables, web: object = {}) {
  const migration = `time.sleep(1); open("/var/uploads/migrations", "a").write("${variables.APP_VERSION} ")`;
  const services = {
    web: { ...trafficApp(variables), ...MIGRATED, ...web },
    migrate: python(migration, { volumes: ["schema:/var/uploads"] }),
    worker: idle(),
    seed: python("print('seeded')"),
  };
  return {
    name: "Shop",
    servers: [{ role: "app" }],
    domains: [DOMAIN],
    app: { compose: { services, volumes: { schema: {}, data: {} } } },
  };
}

const withVolume = (variables: AppVariables) =>
  shop({ ...variables, APP_DATA: "/var/uploads" }, { volumes: ["data:/var/uploads"] });

describeLab("releases of an app under traffic", () => {
  let address: string;
  const inVolume = (name: string, file: string) =>
    onGuest(address, `cat /var/lib/docker/volumes/forge-app_${name}/_data/${file}`);
  afterAll(() => destroy("shop"));

  it("starts a web service without a volume beside the old one, after its migration, and touches no other", async () => {
    const first = await healthy(shop({ APP_VERSION: "1" }));
    address = first.servers[0]!.address!;
    // The server finds this record by itself, while the next tests run.
    expect(first.domains).toMatchObject([
      { state: "waiting", records: [{ name: DOMAIN, type: "CNAME", content: SITE }] },
    ]);
    await lab().setRecords("shop-customer.test", first.domains![0]!.records);
    const before = await containersOn(address);
    expect(before.seed).toMatchObject({ state: "exited", restarts: 0 });

    const traffic = await startTraffic(SITE);
    await healthy(shop({ APP_VERSION: "2", APP_START_SECONDS: "8" }));
    const report = await traffic.stop();
    expect(report).toMatchObject({ ...FLAWLESS, versions: ["1", "2"] });
    // Had the requests been held, they would have waited for its whole start.
    expect(report.longestWaitMs).toBeLessThan(8000);

    const after = await containersOn(address);
    expect(Object.keys(after).sort()).toEqual(["migrate", "seed", "web", "worker"]);
    expect([after.worker, after.seed]).toEqual([before.worker, before.seed]);
    expect(await inVolume("schema", "migrations")).toBe("1 2");
    const { facts } = auditRecords("shop").findLast(({ step }) => step === "compose forge-app")!;
    expect(facts).toMatchObject({ "image:web": expect.stringMatching(`^${IMAGE}@sha256:[0-9a-f]{64}$`) });
  });

  it("undoes a release that crashes, and no visitor sees it", async () => {
    const files = "cat /opt/forge/app/{docker-compose*.yml,.env}";
    const [before, { web }] = [await onGuest(address, files), await containersOn(address)];
    const traffic = await startTraffic(SITE);
    const { code, result } = await up(shop({ APP_VERSION: "3", APP_CRASH: "start" }));
    expect(await traffic.stop()).toMatchObject({ ...FLAWLESS, versions: ["2"] });

    expect({ code, ...result }).toMatchObject({ code: 1, status: "FAILED", error: { step: "compose forge-app" } });
    expect(result.error!.output).toMatch(/Crashed as APP_CRASH asks[^]*was undone[^]*Data is not rolled back/);
    expect([await onGuest(address, files), (await containersOn(address)).web]).toEqual([before, web]);
    expect(await inVolume("schema", "migrations")).toBe("1 2 3");
  });

  it("holds the requests while a web service with a volume is replaced, at a customer's domain that came alive meanwhile", async () => {
    await healthy(withVolume({ APP_VERSION: "4" }));
    await waitFor("the domain", 120, async () => (await fromPeer("-f", `https://${DOMAIN}/`)).code === 0);
    const traffic = await startTraffic(DOMAIN);
    await healthy(withVolume({ APP_VERSION: "5", APP_START_SECONDS: "2" }));
    const report = await traffic.stop();
    expect(report).toMatchObject({ ...FLAWLESS, versions: ["4", "5"] });
    expect((await inVolume("data", "posts")).split("\n").sort()).toEqual(report.posted.sort());
  });

  it("undoes one with a volume that crashes, while the requests wait", async () => {
    const traffic = await startTraffic(SITE);
    const { code, result } = await up(withVolume({ APP_VERSION: "6", APP_CRASH: "start" }));
    const report = await traffic.stop();
    console.log(`The longest wait was ${report.longestWaitMs} ms.`);
    expect(report).toMatchObject({ ...FLAWLESS, versions: ["5"] });
    expect(code).toBe(1);
    expect(result.error!.output).toMatch(/web keeps restarting[^]*was undone/);
  });

  it("lists the healthy releases, and returns through the stack to the current one and then to the one before", async () => {
    const states = async () => (await releasesOf("shop")).map(({ number, state }) => `${number} ${state}`);
    expect(await states()).toEqual(["4 current", "3 kept", "2 kept", "1 gone"]);
    expect((await hiveforgeJson(["rollback", "shop"])).result).toMatchObject({ status: "ACTIVE", returnedTo: 4 });
    expect(await versionAt("shop")).toBe("5");

    const gone = await hiveforge(["rollback", "shop", "--to", "1"]);
    expect(gone).toMatchObject({ code: 2, stderr: expect.stringContaining("Name one of: 4, 3, 2.") });
    const back = await hiveforge(["rollback", "shop"]);
    expect(back).toMatchObject({ code: 0, stderr: expect.stringContaining("what release 3 ran") });
    expect(await versionAt("shop")).toBe("4");
    expect((await states()).slice(0, 2)).toEqual(["5 current", "4 kept"]);
    await expectClean("shop");
  });
});
