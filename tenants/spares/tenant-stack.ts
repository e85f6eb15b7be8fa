/* Turns a copy of a spare's stack into that of a tenant whose first run has only made its servers. */
import type { Anchor } from "../../audit/records";
import { CLOUDS, createdServers } from "../../clouds";
import { domainNeedsOf } from "../../clouds/dns/domain-checks";
import { COMMAND_TYPE, GENERATED, PASSWORD_TYPE, dynamicType, sshKeyName } from "../../components/resource-names";
import type { CheckpointEditor } from "../../engine/checkpoint-editor";
import type { SpecRequest } from "../../spec/defaults";
import { placementOf } from "../../spec/placement";
import type { SpareOrigin } from "../../spec/spare";
import type { TenantSpec } from "../../spec/types";
import type { TenantState } from "../stack/state";

/** The tenant's first run makes these anew, so every phase runs, and every secret is new. */
const SPARES_OWN = [
  COMMAND_TYPE,
  ...(["AuditEntry", "Healthy", "SshPorts", "Peers", "RetiredKeys"] as const).map(dynamicType),
];

export interface NewTenant extends SpecRequest {
  /** From which its SSH key follows. */
  keyPassword: string;
  anchor: Anchor;
  origin: SpareOrigin;
}

export const acceptedSpecOf = (state: TenantState): string =>
  `${state.find(dynamicType("Charter"), `${state.name}`)?.urn}`;

/** The program gives them these names in the cloud, and has the engine ignore that. */
function storeCloudNames(editor: CheckpointEditor, spare: TenantState, spec: TenantSpec): void {
  const namesIn = (each: TenantSpec): string[] =>
    createdServers(each).flatMap((server) => CLOUDS[server.cloud].labels(each, server));
  const [before, after] = [namesIn(spare.spec as TenantSpec), namesIn(spec)];
  for (const { urn, inputs = {} } of spare.resources) {
    for (const key of ["label", "name"]) {
      const name = after[before.indexOf(inputs[key] as string)];
      if (name) editor.setProperty(urn, key, name);
    }
  }
}

/**
 * The id stays, so all that is tagged with it is the tenant's at once. So do the inputs of the instances, of which the
 * user-data, the image, the firewall and Hetzner's key cannot change without a replacement.
 */
export function giveToTenant(editor: CheckpointEditor, spare: TenantState, tenant: NewTenant): void {
  const password = (name: string): string => `${spare.find(PASSWORD_TYPE, name)?.urn}`;
  editor.forget([
    ...spare.resources.filter(({ type }) => SPARES_OWN.includes(type)).map(({ urn }) => urn),
    ...Object.values(GENERATED).map((secret) => password(`${spare.name}-${secret}`)),
  ]);
  editor.dropComponentOutputs();
  editor.setSecretOutput(password(sshKeyName(`${spare.name}`)), "result", tenant.keyPassword);
  storeCloudNames(editor, spare, tenant.spec);

  // The customer's domains are claimed by the run, which holds the lock for that.
  const spec = { ...tenant.spec, domains: undefined };
  const accepted = acceptedSpecOf(spare);
  const inputs = {
    outline: placementOf(spec),
    expiresAt: spec.expiresAt ?? "",
    defaulted: tenant.defaulted,
    domain: domainNeedsOf(spec),
    spare: undefined,
    fromSpare: tenant.origin,
  };
  for (const [key, value] of Object.entries(inputs)) editor.setProperty(accepted, key, value);
  editor.setSecretProperty(accepted, "spec", JSON.stringify(spec));
  editor.setOutput(accepted, "anchor", tenant.anchor);
  editor.setOutput(accepted, "revision", 0);
}
