import { type AddressType, planRecords } from "../../clouds/dns/record-plan";
import { RECORD_TYPE } from "../../components/resource-names";
import { delegationOf } from "../../spec/delegation";
import type { DnsRecord } from "../../spec/dns-record";
import { namesOf } from "../../spec/hostnames";
import type { TenantPlacement } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";
import type { ServerSummary } from "../../state/record";
import type { TenantState } from "./state";

const typeOf = (address: string): AddressType => (address.includes(":") ? "AAAA" : "A");

export function storedRecords(state: TenantState): DnsRecord[] {
  const records = state.ofType(RECORD_TYPE).map(({ outputs }): DnsRecord => {
    const { name, type, content, proxied } = (outputs ?? {}) as unknown as DnsRecord;
    return { name, type, content, ...(proxied && { proxied }) };
  });
  return records.sort((a, b) => (`${a.name} ${a.type}` < `${b.name} ${b.type}` ? -1 : 1));
}

/**
 * The records that a tenant has, or with `dns: manual` those that its operator has to make.
 * @param spec Of a run that the stack may not have accepted.
 */
export function dnsRecordsOf(
  state: TenantState,
  placement: TenantPlacement,
  servers: readonly ServerSummary[],
  spec?: TenantSpec,
): DnsRecord[] {
  if (placement.dns !== "manual") return storedRecords(state);
  const delegation = spec ? delegationOf(spec) : state.dynamic("Charter")?.domain?.delegation;
  return servers.flatMap(({ addresses, ...server }) =>
    planRecords(namesOf(placement, server), addresses.map(typeOf), delegation).flatMap(
      ({ name, type, target, coveredBy }) => {
        const content = target ?? addresses.find((address) => typeOf(address) === type);
        return coveredBy || !content ? [] : [{ name, type, content }];
      },
    ),
  );
}
