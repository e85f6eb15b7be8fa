import { describe, expect, it } from "vitest";
import { parseSpec } from "../../spec/parse";
import { objectionsTo, placementOf } from "../../spec/placement";

const outline = (servers: object[], rest = {}) =>
  placementOf(parseSpec({ name: "Acme", baseDomain: "x.test", servers, ...rest }, { keyOptional: true, env: {} }));
const objections = (before: object[], after: object[], allow: string[] = [], rest = {}) =>
  objectionsTo(outline(before, rest), outline(after), allow).map(({ path }) => path);
const [app, vpn] = [{ role: "app" }, { role: "vpn" }];
const ssh = { host: "192.0.2.1", password: "a password" };

describe("an edit", () => {
  it.each([
    ["a plan", [{ ...app, plan: "g6-standard-8" }, vpn]],
    ["the order", [vpn, app]],
    ["a role, under the same label", [{ role: "all-in-one", label: "app" }, vpn]],
    ["the list, by adding a server", [app, vpn, { role: "registry" }]],
  ])("may change %s", (_, after) => {
    expect(objections([app, vpn], after)).toEqual([]);
  });

  it.each([
    ["a region", { ...app, region: "eu-west" }],
    ["an image", { ...app, image: "linode/debian12" }],
    ["a cloud", { ...app, cloud: "hetzner" }],
    ["a label", { ...app, label: "web" }],
    ["a role that the label follows", { role: "all-in-one" }],
    ["a server for one with other services", vpn],
    ["a created server for an existing one", { ...app, ssh }],
  ])("may change %s only for a server that is named", (_, changed) => {
    expect(objections([app], [changed])).toEqual(["servers[app]"]);
    expect(objections([app], [changed], ["vpn"])).toEqual(["servers[app]"]);
    expect(objections([app], [changed], ["app"])).toEqual([]);
    expect(objections([app], [changed], ["app"], { protect: true })).toEqual(["servers[app]"]);
  });

  it("may leave a server out only if it is named, or was not created here", () => {
    expect(objectionsTo(outline([app, vpn]), outline([app]), ["app"])).toEqual([
      { path: "servers[vpn]", message: expect.stringMatching(/would delete the server.*--allow-replace vpn/) },
    ]);
    expect(objections([app, vpn], [app], ["vpn"])).toEqual([]);
    expect(objections([app, { ...vpn, ssh }], [app])).toEqual([]);
  });

  it("may not remove a protected server, but may let go of one that it would not delete", () => {
    expect(objections([app, vpn], [app], [], { protect: true })).toEqual(["servers[vpn]"]);
    expect(objections([app, { ...vpn, ssh }], [app], [], { protect: true })).toEqual([]);
  });

  it("may not change the slug", () => {
    expect(objectionsTo(outline([app]), outline([app], { name: "Other" }), ["app"])).toMatchObject([{ path: "slug" }]);
  });
});
