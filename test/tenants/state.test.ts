import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { openTenantLog } from "../../audit/locate";
import { RECORD_TYPE, dynamicType } from "../../components/resource-names";
import { parseSpec } from "../../spec/parse";
import { objectionsTo, placementOf } from "../../spec/placement";
import { destroyTenant } from "../../tenants/destroy";
import { TenantState } from "../../tenants/stack/state";
import { tenantStatus } from "../../tenants/status";
import { addedBy } from "../../tenants/up/undo";

const TENANT = "hiveforge:index:Tenant";
const INSTANCE = "linode:index/instance:Instance";
const specOf = (...servers: object[]) =>
  parseSpec({ name: "Acme", baseDomain: "x.test", servers }, { keyOptional: true, env: {} });
const child = (type: string, name: string, rest = {}) => ({
  urn: `urn:pulumi:s::p::${TENANT}$${type}::${name}`,
  type,
  custom: true,
  ...rest,
});
const instance = (label: string) =>
  child(INSTANCE, `tenant-${label}`, { inputs: { region: "us-east", image: "linode/debian13" } });
const stateOf = (...resources: ReturnType<typeof child>[]) =>
  new TenantState({
    resources: [{ urn: `urn:pulumi:s::p::${TENANT}::tenant`, type: TENANT }, ...resources],
    pending: [],
  });

describe("a tenant's stack", () => {
  it("never counts a provider among what a run added, since old servers may have moved to it", () => {
    const provider = child("pulumi:providers:hcloud", "default_1_42_0");
    expect(addedBy(stateOf(instance("app")), stateOf(provider, instance("app"), instance("vpn")))).toEqual([
      instance("vpn").urn,
    ]);
  });

  it("keeps in a rollback the record that an old server's name was given when the wildcard left", () => {
    const healthy = child(dynamicType("Healthy"), "tenant", {
      outputs: { spec: JSON.stringify(specOf({ label: "old" })) },
    });
    const old = child(dynamicType("Contact"), "tenant-old", { outputs: { address: "192.0.2.1" } });
    const record = (label: string, content: string) =>
      child(RECORD_TYPE, `tenant-${label}-A`, { inputs: { name: `${label}.acme.x.test`, content } });
    const [kept, ...added] = [record("vpn", "192.0.2.1"), record("registry", "192.0.2.2"), record("old", "192.0.2.1")];
    expect(addedBy(stateOf(healthy, old), stateOf(healthy, old, kept!, ...added))).toEqual(added.map(({ urn }) => urn));
  });

  it("is somebody's own once a resource of theirs hangs from the tenant", () => {
    expect(stateOf(instance("app")).isShared).toBe(false);
    expect(stateOf(child("linode:index/volume:Volume", "tenant-data")).isShared).toBe(true);
    expect(stateOf(child(INSTANCE, "bastion")).isShared).toBe(true);
  });

  it("holds an edit against the servers that exist, not against the spec that was tried last", () => {
    const tried = specOf({ role: "app" }, { role: "registry" });
    const charter = child("pulumi-nodejs:dynamic/hiveforge:Charter", "tenant", {
      outputs: { outline: placementOf(tried) },
    });
    const built = stateOf(charter, instance("app"), instance("vpn")).builtPlacement!;
    const edit = specOf({ role: "app" }, { role: "registry", region: "eu-west" }, { role: "vpn", cloud: "hetzner" });
    expect(objectionsTo(built, placementOf(edit), []).map(({ path }) => path)).toEqual(["servers[vpn]"]);
  });
});

describe("a tenant whose stack is not in this backend", () => {
  it("is not called destroyed unless its log says so", async () => {
    const env = { HIVEFORGE_HOME: mkdtempSync(join(tmpdir(), "hf-status-")) };
    onTestFinished(() => rmSync(env.HIVEFORGE_HOME, { recursive: true }));
    const log = openTenantLog("acme", env);
    await log.append({ kind: "run", event: "finished", status: "ACTIVE" });
    await expect(destroyTenant("acme", { env })).rejects.toThrow("PULUMI_BACKEND_URL");
    expect((await tenantStatus("acme", { env })).status).toBe("PENDING");
    await log.append({ kind: "destroy", event: "finished", status: "DESTROYED" });
    expect((await destroyTenant("acme", { env })).status).toBe("DESTROYED");
  });
});
