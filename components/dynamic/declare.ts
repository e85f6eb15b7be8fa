import * as pulumi from "@pulumi/pulumi";
import { dynamicType } from "../resource-names";
import type { HANDLERS, Kind } from "./handlers";

export type InputsOf<K extends Kind> = Parameters<(typeof HANDLERS)[K]["derive"]>[0];
export type DerivedOf<K extends Kind> = Awaited<ReturnType<(typeof HANDLERS)[K]["derive"]>>;

type AsOutputs<Values> = { readonly [Key in keyof Values]-?: pulumi.Output<Values[Key]> };

export type DynamicResource<K extends Kind> = pulumi.CustomResource & AsOutputs<InputsOf<K> & DerivedOf<K>>;

const DERIVED: { [K in Kind]: (keyof DerivedOf<K>)[] } = {
  Peers: ["added"],
  RetiredKeys: ["seeds"],
  Charter: ["revision", "anchor", "run", "at"],
  Contact: ["host", "address", "pinnedKey", "nodePort"],
  Membership: [],
  Installation: ["tag"],
  SshPorts: ["ports"],
  AuditEntry: ["anchor"],
  Healthy: [],
};

/**
 * Pulumi stores a dynamic provider's source with each resource. This one names no path and finds its module when it
 * runs, so a stack moves between folders, machines and releases; where there is no module, it can still be destroyed.
 */
function providerStub(kind: Kind): string {
  const load = `require("module").createRequire(process.cwd() + "/")("hiveforge/provider")`;
  return `exports.handler = () => { try { return ${load}.providerOf("${kind}"); } catch (e) { return { check() { throw e; } }; } };`;
}

class Dynamic extends pulumi.CustomResource {}
class DynamicProvider extends pulumi.ProviderResource {}

const providers = new WeakMap<pulumi.Resource, DynamicProvider>();

/** The default provider would be given all of the stack's config, and would store it and change with it. */
export function declareDynamicProvider(name: string, parent: pulumi.Resource): void {
  providers.set(parent, new DynamicProvider("pulumi-nodejs", `${name}-dynamic`, {}, { parent }));
}

export function declareDynamic<K extends Kind>(
  kind: K,
  name: string,
  inputs: { [Key in keyof InputsOf<K>]: pulumi.Input<InputsOf<K>[Key]> },
  options: pulumi.CustomResourceOptions & { parent: pulumi.Resource },
): DynamicResource<K> {
  const derived = Object.fromEntries(DERIVED[kind].map((key) => [key, undefined]));
  const properties = { ...derived, ...inputs, __provider: providerStub(kind) };
  return new Dynamic(dynamicType(kind), name, properties, {
    ...options,
    provider: providers.get(options.parent),
  }) as DynamicResource<K>;
}
