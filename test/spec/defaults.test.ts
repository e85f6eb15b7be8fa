import { describe, expect, it } from "vitest";
import { keepDefaults, parseRequest, withoutDefaults } from "../../spec/defaults";

const request = (servers?: object[]) =>
  parseRequest({ name: "Acme", baseDomain: "x.test", servers }, { keyOptional: true, env: {} });
const OLD = { label: "all-in-one", cloud: "linode", region: "eu-west", plan: "g6-nanode-1", image: "linode/debian12" };
const kept = (servers?: object[], existing = [OLD]) => {
  const { spec, defaulted } = request(servers);
  return keepDefaults(spec, defaulted, existing).servers[0];
};

describe("a server's defaults", () => {
  it("are today's for a new server", () => {
    expect(kept(undefined, [])).toMatchObject({ region: "us-east", plan: "g6-standard-2", image: "linode/debian13" });
    expect(kept([{ label: "constructor" }])).toMatchObject({ image: "linode/debian13" });
  });

  it("are what it has for one that exists", () => {
    expect(kept()).toMatchObject(OLD);
    expect(kept([{ image: null }])).toMatchObject(OLD);
  });

  it("give way to a value that the spec names, even if that is today's default", () => {
    expect(kept([{ image: "linode/debian13" }])).toMatchObject({ ...OLD, image: "linode/debian13" });
  });

  it("do not follow it to another cloud", () => {
    expect(kept([{ cloud: "hetzner" }])).toMatchObject({ region: "fsn1", image: "debian-13" });
  });

  it("are left out of the input again, unless the stack would fill in something else", () => {
    const { spec, defaulted } = request([{ region: "eu-west" }]);
    const settled = { spec: keepDefaults(spec, defaulted, [OLD]), defaulted };
    const [server] = withoutDefaults(settled, [{ ...OLD, plan: "g6-standard-8" }]).servers;
    expect(server).toMatchObject({ region: "eu-west", plan: "g6-nanode-1" });
    expect(server).not.toHaveProperty("image");
  });
});
