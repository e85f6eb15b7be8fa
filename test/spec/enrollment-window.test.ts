import { expect, it } from "vitest";
import { identityOf, windowNeeds } from "../../spec/enrollment-window";
import { applyFlags } from "../../spec/flags";
import { parseSpec } from "../../spec/parse";

const specOf = (keys: object) =>
  parseSpec(
    { name: "Acme", baseDomain: "ctfhive.test", enrollment: "required", ...keys },
    { keyOptional: true, env: {} },
  );
const at = (host: string, more = {}) => ({ servers: [{ role: "vpn", ssh: { host, password: "pw", ...more } }] });
const vpn = (more = {}) => ({ servers: [{ role: "vpn", ...more }] });
const OFF = { enrollment: "off" };

it.for<[before: object | undefined, after: object, needs: string[], allowReplace?: string[]]>([
  [undefined, vpn(), ["adding the server vpn"]],
  [undefined, vpn({ node: "box" }), ["adopting the server vpn"]],
  [undefined, { ...vpn({ node: "box" }), ...OFF }, []],
  [vpn(), { servers: [{ role: "vpn" }, { role: "app" }] }, ["adding the server app"]],
  [{ servers: [{ role: "vpn" }, { role: "app" }] }, vpn(), []],
  [vpn(), { ...vpn({ plan: "g6-standard-4", openPorts: [1337] }), sshPort: 2222 }, []],
  [vpn(), vpn({ region: "us-ord" }), ["replacing the server vpn"]],
  [vpn(), vpn({ cloud: "hetzner" }), ["replacing the server vpn"]],
  [vpn(), vpn(), ["replacing the server vpn"], ["vpn"]],
  [vpn(), at("192.0.2.1"), ["adopting the server vpn"]],
  [at("192.0.2.1"), at("192.0.2.2"), ["adopting the server vpn"]],
  [at("192.0.2.1"), at("192.0.2.1", { port: 2222, user: "ops" }), []],
  [vpn({ node: "box" }), vpn({ node: "other" }), ["adopting the server vpn"]],
  [vpn({ node: "box" }), vpn({ node: "box", ssh: { password: "pw" } }), []],
  [vpn(), { ...vpn(), ...OFF }, ["turning `enrollment` off"]],
  [{ ...vpn(), ...OFF }, vpn(), []],
  [{ ...vpn(), ...OFF }, vpn({ label: "new" }), ["adding the server new"]],
])("going from %j to %j needs a window for %j", ([before, after, needs, allowReplace = []]) => {
  const old = before && specOf(before);
  const seating = old && { enrollment: old.enrollment, identities: old.servers.map(identityOf) };
  expect(windowNeeds(seating, specOf(after), allowReplace).map(({ what }) => what)).toEqual(needs);
});

it("reads a node with nothing else, as a server that exists", () => {
  const spec = specOf(vpn({ node: "Box" }));
  expect(spec.servers).toMatchObject([{ node: "box", ssh: { user: "root" } }]);
  expect(specOf(spec)).toEqual(spec);
  expect(() => specOf(vpn({ node: "box", ssh: { hostKey: "x" } }))).toThrow(/hostKey: cannot be given for a node/);
  expect(applyFlags(vpn({ node: "box" }), { sshKey: "/keys/id" })).toEqual(
    vpn({ node: "box", ssh: { privateKeyPath: "/keys/id" } }),
  );
  expect(() => applyFlags(vpn({ node: "box" }), { region: "us-ord" })).toThrow(/--region/);
});
