/* A name that is left to the wildcard has no record, so an edit in Cloudflare's console can break it from the side. */
import { type Answer, among, servedAddresses } from "../../clouds/dns/name-servers";
import { planRecords } from "../../clouds/dns/record-plan";
import type { Environment } from "../../core/home";
import type { DnsRecord } from "../../spec/dns-record";
import { namesOf } from "../../spec/hostnames";
import type { TenantSpec } from "../../spec/types";
import { type Finding, REPAIR } from "./findings";

function faultOf(name: string, wildcard: string, answers: Answer[], addresses: string[]): string | undefined {
  if (answers.length === 0) {
    return `${name} has no address in DNS. Any record at or below it stops ${wildcard} from answering it.`;
  }
  const right = among(answers, addresses);
  const wrong = [...new Set(answers.filter((each) => !right.includes(each)).map(({ address }) => address))];
  if (wrong.length === 0) return undefined;
  return `${name} leads to ${wrong.join(", ")}, not to its server. ${wildcard} was proxied, or a record was changed.`;
}

/**
 * Asks the zone's name servers, which takes no token. A name that nothing answers for from here is not judged.
 * @param records Those that the tenant's stack has.
 */
export async function nameFindings(
  spec: TenantSpec,
  records: readonly DnsRecord[],
  env: Environment,
): Promise<Finding[]> {
  if (spec.dns !== "cloudflare") return [];
  const addressesAt = (name: string): string[] =>
    records.filter((record) => record.name === name).map(({ content }) => content);
  const judging = spec.servers.flatMap((server) =>
    planRecords(namesOf(spec, server), ["A"], undefined).map(async ({ name, coveredBy }): Promise<Finding[]> => {
      if (!coveredBy || addressesAt(name).length > 0 || addressesAt(coveredBy).length === 0) return [];
      const answers = await servedAddresses(spec.baseDomain, name, env);
      const detail = answers && faultOf(name, coveredBy, answers, addressesAt(coveredBy));
      return detail ? [{ kind: "drift", server: server.label, step: `dns: ${name}`, detail, fix: REPAIR }] : [];
    }),
  );
  return (await Promise.all(judging)).flat();
}
