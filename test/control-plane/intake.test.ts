import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { Vault } from "../../state/vault";
import { readRemoteRequest } from "../../control-plane/fleet/intake";
import type { InputError } from "../../core/errors";
import { maskSpec } from "../../spec/mask";
import { parseSpec } from "../../spec/parse";
import { newKey, scratch } from "../support/tenants";

const readRemoteSpec = (...args: Parameters<typeof readRemoteRequest>) => readRemoteRequest(...args).spec;

const basics = { name: "Acme", baseDomain: "ctfhive.test" };
const key = newKey();
const compose = { services: { web: { image: "nginx", ports: ["8000:80"] } } };
const ca = join(__dirname, "..", "spec", "ca.crt");

function fileOf(data: object) {
  const path = join(scratch(), "file.json");
  writeFileSync(path, JSON.stringify(data));
  return path;
}

describe("a spec that comes over HTTP", () => {
  it.each<[string, object]>([
    ["authorizedKey", { authorizedKey: `${key.path}.pub` }],
    ["authorizedKey[1]", { " authorized_key ": [key.publicKey, `${key.path}.pub`] }],
    ["app.compose", { app: { compose: fileOf(compose) } }],
    ["servers[0].cloudInit.overlay", { servers: [{ cloud_init: { overlay: fileOf({ packages: ["jq"] }) } }] }],
    ["servers[0].ssh", { servers: [{ ssh: { host: "192.0.2.1", private_key_path: key.path } }] }],
    ["servers[0].ssh", { servers: [{ ssh: { host: "192.0.2.1", password: "p" } }] }],
    ["tls.trustedCa", { tls: { trusted_ca: ca } }],
    ["tls.trustedCa", { tls: { trustedCa: readFileSync(ca, "utf8") } }],
    ["tls.acmeDirectory", { tls: { acme_directory: "https://ca.test/directory" } }],
    ["dns", { dns: "MANUAL" }],
  ])("is refused for a %s that the command would take", (path, part) => {
    const spec = { ...basics, ...part };
    parseSpec(spec, { env: {}, keyOptional: true });
    const refusal = { problems: [{ path, message: expect.any(String) }] } satisfies Partial<InputError>;
    expect(() => readRemoteSpec(spec, {}, true)).toThrow(expect.objectContaining(refusal));
  });

  it("has existing servers, and the service's agent, only as far as the operator allows, and never its files", () => {
    const privateKey = readFileSync(key.path, "utf8");
    const through = (jump: object, host = "10.0.0.2") => ({
      ...basics,
      servers: [{ ssh: { host, password: "p", jump: { host: "192.0.2.1", ...jump } } }],
    });
    const [keys, agent] = [{ HIVEFORGE_API_SSH: "keys" }, { HIVEFORGE_API_SSH: "agent" }];
    const stored = readRemoteSpec(through({ privateKey }), keys, true);
    expect(stored.servers[0]!.ssh!.jump!.privateKey).toBe(privateKey);
    expect(JSON.stringify(maskSpec(stored))).not.toContain("PRIVATE");
    expect(readRemoteSpec(maskSpec(stored), {}, true, stored)).toEqual(stored);
    for (const jump of [{ privateKeyPath: key.path }, { agentKey: key.path }, { privateKey: { fromFile: key.path } }]) {
      expect(() => readRemoteSpec(through(jump), agent, true)).toThrow("file here");
    }

    const borrowing = through({ agentKey: key.publicKey });
    expect(() => readRemoteSpec(borrowing, keys, true)).toThrow("the service's own SSH agent");
    const allowed = readRemoteSpec(borrowing, agent, true);
    expect(readRemoteSpec(maskSpec(allowed), keys, true, allowed)).toEqual(allowed);
    const elsewhere = through({ agentKey: key.publicKey }, "10.0.0.3");
    expect(() => readRemoteSpec(elsewhere, keys, true, allowed)).toThrow("the service's own SSH agent");
  });

  it("is refused for an overlay that its run would refuse", () => {
    const servers = [{ cloudInit: { overlay: { package: ["jq"] } } }];
    expect(() => readRemoteSpec({ ...basics, servers }, {}, true)).toThrow("Did you mean packages?");
  });

  it("may give the content instead, and reads as a file would", () => {
    const servers = [{ cloud_init: { overlay: "packages: [jq]\n" }, openPorts: [1337] }];
    const spec = {
      ...basics,
      authorized_key: key.publicKey,
      app: { compose },
      servers,
      tls: { acmeDirectory: "staging" },
    };
    expect(readRemoteSpec(spec, {}, false)).toEqual(parseSpec(spec, { env: {} }));
  });

  it("gets the operator's key and CA, but no token and no variable", () => {
    const env = { HIVEFORGE_AUTHORIZED_KEY: `${key.path}.pub`, HIVEFORGE_TRUSTED_CA: ca, CF_API_TOKEN: "dns-token" };
    const spec = readRemoteSpec({ ...basics, app: { env: { A: "${CF_API_TOKEN}" } } }, env, false);
    expect(spec).toMatchObject({
      authorizedKey: [key.publicKey],
      tls: { trustedCa: expect.stringContaining("BEGIN") },
    });
    expect(JSON.stringify(spec)).not.toContain("dns-token");
    const fallback = { acmeDirectory: "zerossl", keyId: "id", hmacKey: "k".repeat(43) };
    const withTls = (tls: object) => readRemoteSpec({ ...basics, tls }, env, false).tls;
    expect(withTls({ wildcard: true, fallback })).not.toHaveProperty("cloudflareToken");
    expect(() => withTls({ fallback: { ...fallback, acmeDirectory: "https://ca.test/dir" } })).toThrow(
      /must be zerossl/,
    );
  });
});

describe("the vault", () => {
  it("opens what the first release sealed, for its owner alone", () => {
    const vault = new Vault("passphrase", "salt");
    const sealed = "v1:hxb1Lfd0tgKbZFB8fgVROgiAnvC177ZTo1HtxGE3SSqNb9kJS2WuZ/KIRg==";
    expect(vault.decrypt(sealed, "acme")).toEqual({ secret: "é" });
    expect(() => vault.decrypt(sealed, "other")).toThrow(/has been altered/);
    expect(() => new Vault("another", "salt").decrypt(sealed, "acme")).toThrow(/has been altered/);
  });
});
