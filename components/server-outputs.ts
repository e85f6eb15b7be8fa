import * as pulumi from "@pulumi/pulumi";
import type { Anchor } from "../audit/records";
import type { PhaseName } from "../host/phases";
import { EXISTING, type ServerBasics } from "../spec/placement";
import { OPS_USER } from "../ssh/logins";
import { factsOf } from "../ssh/run-phase";
import type { DeclaredPhase } from "./phases/commands";
import type { DeclaredServer } from "./servers";

export interface ServerOutputs extends ServerBasics {
  address: string;
  addresses: string[];
  sshUser: string;
  sshPort: number;
  hostKey?: string;
  /** Of the cloud-init templates and inputs that the server first booted with. */
  fingerprint?: string;
  vpnPublicKey?: string;
  probes: Record<string, boolean>;
}

export function serverOutputs(
  machine: DeclaredServer,
  phases: Map<PhaseName, DeclaredPhase>,
  sshPort: number,
): pulumi.Output<ServerOutputs> {
  const { server, providerId } = machine;
  const steps = pulumi.all([...phases.values()].map((phase) => phase.steps));
  const addresses = pulumi.all(machine.addresses.map(({ content }) => content));
  return pulumi.all([steps, addresses, providerId]).apply(([results, known, id]) => {
    const { hostKey, fingerprint, vpnPublicKey } = factsOf(results.flat());
    return {
      label: server.label,
      role: server.role,
      cloud: server.ssh ? EXISTING : server.cloud,
      providerId: id,
      ...(server.ssh && { region: server.region, plan: server.plan }),
      address: known[0] ?? "",
      addresses: known,
      sshUser: OPS_USER,
      sshPort,
      hostKey,
      fingerprint,
      vpnPublicKey,
      probes: Object.fromEntries((results.at(-1) ?? []).map(({ step, status }) => [step, status !== "failed"])),
    };
  });
}

export function newestAnchor(phases: readonly DeclaredPhase[]): pulumi.Output<Anchor> {
  return pulumi
    .all(phases.map(({ entry }) => entry.anchor))
    .apply((anchors) => anchors.reduce((a, b) => (b.seq > a.seq ? b : a)));
}
