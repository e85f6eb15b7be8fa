import { createPrivateKey, createPublicKey } from "node:crypto";
import { describe, expect, it } from "vitest";
import { peers, withAddedPeers } from "../../components/dynamic/vpn-peers";
import type { VpnPeer } from "../../spec/types";
import { PEER_ADDRESSES } from "../../spec/vpn";
import { givenSpec, placeAmong, readPeer } from "../../tenants/stack/vpn-peers";
import { addVpnPeer, listVpnPeers } from "../../tenants/vpn";
import { clientConfig, newVpnKeys, qrCodeOf } from "../../tenants/vpn/client-config";
import { readQrCode } from "../support/days";
import { specOf, storedTenant } from "./operation-support";

const newPeer = (name: string) => readPeer(name, newVpnKeys().publicKey);
const [desk, laptop] = [newPeer("desk"), newPeer("laptop")];

describe("a client", () => {
  const tunnel = { address: "10.13.13.7", host: "vpn.acme.example.test", serverKey: desk.publicKey };

  it("gets a public key that belongs to its private one", () => {
    const { privateKey, publicKey } = newVpnKeys();
    const key = Buffer.concat([
      Buffer.from("302e020100300506032b656e04220420", "hex"),
      Buffer.from(privateKey, "base64"),
    ]);
    const { x } = createPublicKey(createPrivateKey({ key, format: "der", type: "pkcs8" })).export({ format: "jwk" });
    expect(Buffer.from(x!, "base64url").toString("base64")).toBe(publicKey);
  });

  it("gets a QR code that reads as its configuration, and fits a terminal", () => {
    const config = clientConfig({ ...tunnel, privateKey: newVpnKeys().privateKey });
    expect(readQrCode(qrCodeOf(config))).toBe(config);
    expect(qrCodeOf(config).indexOf("\n")).toBeLessThanOrEqual(78);
  });

  it("with a key of its own gets none", () => {
    expect(clientConfig(tunnel)).not.toMatch(/^PrivateKey/m);
  });
});

describe("a new peer", () => {
  it("is refused for a name or a key that is not one, before anything is opened", async () => {
    const { env } = storedTenant();
    await expect(addVpnPeer("acme", "a\n[Peer]", { env })).rejects.toThrow(/^name: /);
    await expect(addVpnPeer("acme", "phone", { env, publicKey: "short" })).rejects.toThrow(/^--public-key: /);
  });

  it("may not take another's name or key, and moves off a taken address", () => {
    expect(() => placeAmong({ ...laptop, name: "DESK" }, [desk])).toThrow("There is a peer desk");
    expect(() => placeAmong({ ...laptop, publicKey: desk.publicKey }, [desk])).toThrow("is the key of desk");
    expect(placeAmong(laptop, [desk])).toEqual(laptop);
    expect(placeAmong({ ...laptop, address: desk.address }, [desk]).address).not.toBe(desk.address);
    expect(() =>
      placeAmong(
        laptop,
        PEER_ADDRESSES.map((address) => ({ ...desk, address })),
      ),
    ).toThrow("is full");
  });
});

describe("added peers", () => {
  const spec = specOf({ vpn: { peers: [desk] } });

  it("join the spec's, once, in a spec that is valid", () => {
    const merged = withAddedPeers(spec, [laptop]);
    expect(merged.vpn.peers).toEqual([desk, laptop]);
    expect(JSON.stringify(withAddedPeers(specOf(merged), [laptop]))).toBe(JSON.stringify(merged));
    expect(withAddedPeers(specOf({ servers: [{ role: "app" }] }), [laptop]).vpn.peers).toEqual([]);
  });

  it.each(["name", "publicKey", "address"] as const)("are not cut off by a listed peer of the same %s", (key) => {
    const diff = (added: VpnPeer) => peers.isStale({ listed: [], added: [added] }, { listed: [desk] });
    expect(() => diff({ ...laptop, [key]: desk[key] })).toThrow(`vpn.peers[0].${key}: is taken`);
    expect([diff(laptop), diff(desk)]).toEqual([false, false]);
  });

  it("are told from the spec's own in the stored spec", async () => {
    const tenant = storedTenant({ vpn: { peers: [desk] } }, { added: [laptop] });
    expect(givenSpec(tenant.spec, tenant.state)).toEqual(spec);
    expect(await listVpnPeers("acme", tenant)).toEqual([
      { ...desk, source: "spec" },
      { ...laptop, source: "added" },
    ]);
  });
});
