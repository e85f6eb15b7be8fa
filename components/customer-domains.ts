import * as pulumi from "@pulumi/pulumi";
import { managedRunOf } from "../core/managed-run";
import { type DomainRecords, domainRecordsOf } from "../host/domain-records";
import type { PhaseName } from "../host/phases";
import type { TenantSpec } from "../spec/types";
import { factsOf } from "../ssh/run-phase";
import type { DeclaredPhase } from "./phases/commands";
import type { DeclaredServer } from "./servers";
import { isRealUpdate } from "./tenant-context";

/** The records for the customer to make. Plain Pulumi prints them here, and the library in its result. */
export function customerDomains(
  spec: TenantSpec,
  app: { machine: DeclaredServer; phases: Map<PhaseName, DeclaredPhase> } | undefined,
  tenant: pulumi.Resource,
): pulumi.Output<DomainRecords[]> {
  const tls = app?.phases.get("tls");
  if (!spec.domains || !app || !tls) return pulumi.output([]);
  const addresses = pulumi.all(app.machine.addresses.map(({ content }) => content));
  return pulumi.all([addresses, tls.steps]).apply(([known, steps]) => {
    const domains = domainRecordsOf(spec, known, factsOf(steps));
    const lines = domains.flatMap(({ records }) =>
      records.map(({ name, type, content }) => `  ${name}  ${type}  ${content}`),
    );
    if (isRealUpdate() && !managedRunOf(process.env)) {
      void pulumi.log.info(`The customer's domains need these DNS records:\n${lines.join("\n")}`, tenant);
    }
    return domains;
  });
}
