import * as pulumi from "@pulumi/pulumi";
import { declareDynamicResource } from "../../engine/dynamic-resources";
import { type DynamicKind, dynamicType } from "../resource-names";
import type { HANDLERS } from "./handlers";

export type InputsOf<K extends DynamicKind> = Parameters<(typeof HANDLERS)[K]["derive"]>[0];
export type DerivedOf<K extends DynamicKind> = Awaited<ReturnType<(typeof HANDLERS)[K]["derive"]>>;

type AsOutputs<Values> = { readonly [Key in keyof Values]-?: pulumi.Output<Values[Key]> };

export type DynamicResource<K extends DynamicKind> = pulumi.CustomResource & AsOutputs<InputsOf<K> & DerivedOf<K>>;

const DERIVED: { [K in DynamicKind]: (keyof DerivedOf<K>)[] } = {
  Peers: ["added", "retired"],
  RetiredKeys: ["seeds"],
  Charter: ["revision", "anchor", "run", "at"],
  Contact: ["host", "address", "pinnedKey", "nodePort"],
  JumpHost: ["pinnedKey"],
  Membership: [],
  Installation: ["tag"],
  SshPorts: ["ports"],
  AuditEntry: ["anchor"],
  Healthy: ["releases"],
};

export function declareDynamic<K extends DynamicKind>(
  kind: K,
  name: string,
  inputs: { [Key in keyof InputsOf<K>]: pulumi.Input<InputsOf<K>[Key]> },
  options: pulumi.CustomResourceOptions & { parent: pulumi.Resource },
): DynamicResource<K> {
  const derived = Object.fromEntries(DERIVED[kind].map((key) => [key, undefined]));
  const resource = declareDynamicResource({ type: dynamicType(kind), kind }, name, { ...derived, ...inputs }, options);
  return resource as DynamicResource<K>;
}
