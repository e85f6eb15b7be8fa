import * as cloudflare from "@pulumi/cloudflare";
import * as pulumi from "@pulumi/pulumi";
import { noZoneMessage, ownerComment } from "../remote/cloudflare";
import { type DnsRecord, possibleZones } from "../remote/dns";
import { domainOf, namesOf } from "../spec/hostnames";
import { type TenantContext, refuse } from "./context";
import { ZONE_VARIABLE, isManagedRun } from "./dynamic/handler";
import type { Machine } from "./machines";
import { recordName } from "./names";

const TTL_SECONDS = 60;

/** The id of the zone that holds the base domain, or undefined with `dns: manual`. */
export async function findZone({
  shape,
  options,
}: Pick<TenantContext, "shape" | "options">): Promise<string | undefined> {
  if (shape.dns === "manual") return undefined;
  if (isManagedRun() && process.env[ZONE_VARIABLE]) return process.env[ZONE_VARIABLE];
  for (const name of possibleZones(shape.baseDomain)) {
    const { results } = await cloudflare.getZones({ name }, { parent: options.parent });
    if (results[0]) return results[0].id;
  }
  refuse(`baseDomain: ${noZoneMessage(shape.baseDomain)}`);
}

/** The records that point at a machine. The Output resolves once those that hiveforge manages have been made. */
export function declareRecords(
  context: TenantContext,
  zone: Promise<string | undefined>,
  machine: Machine,
): pulumi.Output<DnsRecord[]> {
  const { shape } = context;
  const wanted = namesOf(shape, machine.server).flatMap((name) =>
    machine.addresses.map((address) => ({ name, ...address })),
  );
  if (shape.dns === "manual") return pulumi.output(wanted);

  const made = wanted.map(
    (record) =>
      new cloudflare.DnsRecord(
        recordName(context.name, domainOf(shape), record.name, record.type),
        {
          ...record,
          zoneId: zone.then(String),
          ttl: TTL_SECONDS,
          proxied: false,
          comment: pulumi
            .all([context.id, context.installation])
            .apply(([id, installation]) => ownerComment(id, installation)),
        },
        context.options,
      ),
  );
  return pulumi.output({ wanted, ids: made.map(({ id }) => id) }).apply((known) => known.wanted);
}
