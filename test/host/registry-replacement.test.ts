import { describe, expect, it } from "vitest";
import { registryObjections } from "../../host/app/registry-replacement";
import { parseSpec } from "../../spec/parse";
import { placementOf } from "../../spec/placement";

const OWN = "registry.acme.x.test/web:1";
const spec = (servers: object[], image = OWN) =>
  parseSpec({ name: "Acme", baseDomain: "x.test", servers, app: { image, port: 80 } }, { keyOptional: true, env: {} });
const refused = (before: object[], after: object[], image?: string) =>
  registryObjections(placementOf(spec(before)), spec(before), spec(after, image)).map(({ path }) => path);
const moved = { region: "eu-west" };
const [app, registry] = [{ role: "app" }, { role: "registry" }];

describe("replacing the registry's server", () => {
  it("is refused while the app has to be pulled from it", () => {
    expect(refused([{}], [moved])).toEqual(["servers[all-in-one]"]);
    expect(
      refused(
        [app, registry],
        [
          { ...app, ...moved },
          { ...registry, ...moved },
        ],
      ),
    ).toEqual(["servers[registry]"]);
    expect(refused([app, registry], [app, { ...registry, ...moved }], `${OWN}.1`)).toEqual(["servers[registry]"]);
  });

  it("is allowed where the run can pass, or deletes nothing before it has", () => {
    expect(refused([{}], [moved], "nginx")).toEqual([]);
    expect(refused([app, registry], [app, { ...registry, ...moved }])).toEqual([]);
    expect(refused([app, registry], [{ ...app, ...moved }, registry])).toEqual([]);
    expect(refused([{}], [{ cloud: "hetzner" }])).toEqual([]);
  });
});
