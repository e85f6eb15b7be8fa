import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { GENERATED, PASSWORD_TYPE, TENANT_TYPE } from "../../../components/resource-names";
import { SECRET_SIGNATURE } from "../../../engine/checkpoint";
import { CheckpointEditor } from "../../../engine/checkpoint-editor";
import { readSurvey } from "../../../host/backup/places";
import { formatManifest, parseManifest } from "../../../tenants/backup/manifest";
import { placeParts } from "../../../tenants/backup/restore-placement";
import { planSecrets } from "../../../tenants/backup/restore-secrets";
import { setSecrets } from "../../../tenants/stack/edits";
import { TenantState } from "../../../tenants/stack/state";
import { CLOUDFLARE_TOKEN, planOf } from "../../host/plans";

// Backups of this form exist, so this file is never edited.
const V1 = readFileSync(join(__dirname, "manifest-v1.json"), "utf8");
const manifest = parseManifest(V1, "id");

describe("the manifest", () => {
  it("of version 1 is read whole, and written the same", () => {
    expect(JSON.parse(formatManifest(manifest))).toEqual(JSON.parse(V1));
  });

  it("is refused with a peer that a spec could not list", () => {
    const peers = [{ name: "a\n[Peer]", publicKey: `${"A".repeat(43)}=`, address: "10.13.13.7" }];
    expect(() => parseManifest(formatManifest({ ...manifest, peers }), "id")).toThrow("cannot be read");
  });

  it("asks for an upgrade if it is newer, and quotes nothing if it is damaged", () => {
    expect(() => parseManifest('{"version": 2}', "id")).toThrow("Upgrade hiveforge");
    for (const text of [V1.slice(0, 250), "null", V1.replace("box.1.", "../")]) {
      expect(() => parseManifest(text, "id")).toThrow(
        /^--snapshot: The manifest of backup id cannot be read\. [\w .]+$/,
      );
    }
  });
});

describe("a backup's parts", () => {
  const WHOLE = manifest.servers.map((server) => ({ ...server, leftOut: [] }));

  function place(servers: object[], { stored = WHOLE, sameDomain = true, volume = "forge-app_data" } = {}) {
    const { spec } = planOf({ servers, tls: { cloudflareToken: CLOUDFLARE_TOKEN } });
    const facts = { "volume:1": JSON.stringify({ name: volume, path: "/v", isPlain: true }) };
    const targets = spec.servers.map((server) => ({ ...server, ...readSurvey(spec, server, facts) }));
    const { moves, leftOut } = placeParts(stored, targets, sameDomain);
    return {
      moves: moves.map(({ part, from, to }) => `${part.kind} ${from}>${to}`),
      leftOut: leftOut.map(({ name, reason }) => `${name}: ${reason}`),
    };
  }

  it("of a former role go back with that role, and never in the place of data that was in use", () => {
    const part = WHOLE[0]!.parts.find(({ kind }) => kind === "app")!;
    const former = { label: "was", services: ["vpn" as const], parts: [{ ...part, isFormer: true }], leftOut: [] };
    const live = { label: "is", services: ["app" as const], parts: [part], leftOut: [] };
    const apps = (...labels: string[]) => labels.map((label) => ({ label, role: "app" }));
    expect(place(apps("was"), { stored: [former] }).moves).toEqual(["app was>was"]);
    expect(place(apps("new"), { stored: [former] }).moves).toEqual(["app was>new"]);
    expect(place(apps("was", "is"), { stored: [former, live] }).moves).toEqual(["app was>was", "app is>is"]);
    expect(place(apps("new", "is"), { stored: [former, live] }).moves).toEqual(["app is>is"]);
    expect(place(apps("was"), { stored: [former, live] })).toEqual({
      moves: ["app is>was"],
      leftOut: [expect.stringContaining("former role")],
    });
  });

  it("follow their services when a server is split", () => {
    expect(place([{ role: "edge" }, { role: "app" }])).toEqual({
      moves: [
        "app box>app",
        "registry box>edge",
        "vpn box>edge",
        "certificates box>app",
        "certificates box>edge",
        "wildcard box>app",
      ],
      leftOut: [],
    });
  });

  it("go to the same label first, and never two to one server", () => {
    const [box] = WHOLE;
    const stored = ["a", "b", "c"].map((label) => ({ ...box!, label, parts: box!.parts.slice(0, 1) }));
    const servers = ["b", "z"].map((label) => ({ role: "app", label }));
    expect(place(servers, { stored })).toEqual({
      moves: ["app a>z", "app b>b"],
      leftOut: ["volume forge-app_data: no server is left for its service"],
    });
  });

  it("are left out, with the reason, where the tenant has no use for them", () => {
    expect(place([{ label: "box" }], { sameDomain: false, volume: "other" }).leftOut).toEqual([
      "volume forge-app_data: box does not use it",
      "certificates: it is for another domain",
      "wildcard certificate: it is for another domain",
    ]);
  });
});

describe("a backup's secrets", () => {
  const stackOf = (...values: string[]) => ({
    resources: Object.values(GENERATED).map((name, index) => ({
      urn: `urn:pulumi:s::p::t::mine-${name}`,
      type: PASSWORD_TYPE,
      outputs: { result: { [SECRET_SIGNATURE]: "kept", plaintext: JSON.stringify(values[index] ?? "fresh") } },
    })),
  });

  it("go inside the stack's secret wrappers, or not at all", () => {
    const deployment = stackOf();
    const putSecrets = (name: string) => {
      const component = { urn: `urn:pulumi:s::p::t::${name}`, type: TENANT_TYPE };
      const state = new TenantState({ resources: [component, ...deployment.resources], pending: [] });
      setSecrets(new CheckpointEditor(deployment), state, manifest.secrets);
    };
    putSecrets("mine");
    expect(deployment).toEqual(stackOf("one", "two", "three", "four"));
    expect(() => putSecrets("other")).toThrow("named other-server-secret");
  });

  it("are said to be overridden only by a different one in the spec", () => {
    const { spec } = planOf();
    const overriddenSecrets = (given: typeof spec & { serverSecret: string }, stored: typeof manifest.secrets) =>
      planSecrets(given, { ...stored, serverSecret: given.serverSecret }, stored, {
        isSameTenant: false,
        secrets: [],
        peers: [],
      }).warnings;
    expect(overriddenSecrets({ ...spec, serverSecret: "one" }, manifest.secrets)).toEqual([]);
    expect(overriddenSecrets({ ...spec, serverSecret: "mine" }, manifest.secrets)).toEqual([
      expect.stringContaining("own serverSecret overrides"),
    ]);
  });
});
