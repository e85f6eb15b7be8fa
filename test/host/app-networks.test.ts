import { describe, expect, it } from "vitest";
import { appCompose } from "../../host/app/definition";
import { appNetworks } from "../../host/app/networks";
import { planPhase } from "../../host/phases";
import { problems } from "../spec/helpers";
import { EXISTING, planOf } from "./plans";
import { standIn } from "./stand-in";

const BRIDGE = "com.docker.network.bridge.name";
const web = { image: "web", ports: ["8000:80"] };
const ULA = { subnet: expect.stringMatching(/^fd[0-9a-f]{2}(:[0-9a-f]{4}){3}::\/64$/) };

function networksFor(compose: object, { openPorts = [1337], vpnAccess = false } = {}) {
  const plan = planOf({ servers: [{ openPorts }], app: { compose, vpnAccess } });
  return appNetworks(appCompose(plan.spec.app), plan);
}

describe("the app's networks", () => {
  const game = (networks: unknown, port: unknown = "1337:80") => ({ image: "game", ports: [port], networks });

  it("get IPv6 only where a visitor can come in by it, and keep their own settings", () => {
    const pool = { subnet: "172.30.0.0/24" };
    const untouched = {
      v4: null,
      long: {},
      own: { enable_ipv6: false },
      in: { internal: true },
      out: { external: true },
    };
    const compose = {
      services: {
        web,
        a: game({ a: null, own: null, in: null, out: null }),
        b: game(["b"], { target: 80, published: 1338 }),
        v4: game(["v4"], "0.0.0.0:1339:80"),
        long: game(["long"], { target: 80, published: 1340, host_ip: "10.13.13.1" }),
      },
      networks: { a: { ipam: { config: [pool] }, labels: ["team=red"] }, b: { name: "blue" }, ...untouched },
    };
    const { compose: result } = networksFor(compose);
    expect(result.networks).toEqual({
      ...untouched,
      a: { enable_ipv6: true, ipam: { config: [pool, ULA] }, labels: ["team=red", "forge.features=ipv6"] },
      b: { name: "blue", enable_ipv6: true, ipam: { config: [ULA] }, labels: { "forge.features": "ipv6" } },
    });
    expect(new Set(JSON.stringify(result.networks).match(/fd[\da-f:]+/g)).size).toBe(2);
    expect(networksFor(compose, { openPorts: [] }).compose.networks).toEqual(compose.networks);
  });

  it("get a bridge that may reach the VPN only with vpnAccess", () => {
    expect(networksFor({ services: { web } }).compose.networks).toBeUndefined();
    expect(networksFor({ services: { web } }, { vpnAccess: true }).compose.networks).toMatchObject({
      default: { driver_opts: { [BRIDGE]: expect.stringMatching(/^br-vpn-\w{8}$/) } },
    });
  });

  it("are guarded before they exist if their bridge has a name of its own", () => {
    const compose = { services: { web }, networks: { default: { driver_opts: { [BRIDGE]: "games0" } } } };
    const { steps } = planPhase("services", planOf({ app: { compose } }));
    expect(steps.find(({ id }) => id === "container guard")).toMatchObject({ args: ["games0"] });
  });

  it.for([
    [{ servers: [{ role: "app" }, { role: "vpn" }] }, undefined, /^app\.vpnAccess: .*all-in-one/],
    [{}, { default: { external: true } }, /^app\.vpnAccess: .*has none/],
    [{}, { default: { driver_opts: { [BRIDGE]: "games0" } } }, /^app\.compose\.networks\.default: .*Remove one/],
    [{}, { default: { name: "${NET:-a}" } }, /^app\.compose\.networks\.default\.name: /],
  ] as const)("refuse a vpnAccess that would have no effect: %j %j", ([keys, networks, message]) => {
    const app = { compose: { services: { web }, networks }, vpnAccess: true };
    expect(problems({ ...keys, app })).toEqual([expect.stringMatching(message)]);
  });
});

it.skipIf(process.platform !== "linux").for([
  ["br-0123456789ab", "failed"],
  ["docker0", "failed"],
  ["br-lan", "ok"],
  ["eth0", "ok"],
])("hardening first looks whether it would cut off a login over %s: %s", async ([link, status]) => {
  const [first] = planPhase("hardening", planOf({ servers: [{ ssh: EXISTING }] })).steps;
  const programs = `ip() { echo '172.18.0.2 dev ${link} src 172.18.0.1'; }; systemctl() { false; }; jq() { :; }\n`;
  expect(await standIn().send([first!], programs)).toMatchObject([{ status }]);
});
