/* What a spare for a spec is, and which specs a spare fits. */
import { canonicalJson } from "../../audit/canonical";
import { createdServers } from "../../clouds";
import { sha256Hex } from "../../core/digest";
import type { Environment } from "../../core/home";
import { fingerprintOf } from "../../host/cloud-init/fingerprint";
import { imagesOf } from "../../host/phases/images";
import { parseSpec } from "../../spec/parse";
import type { StoredSpare } from "../../spec/spare";
import type { TenantSpec } from "../../spec/types";

/** Nobody waits for a spare, and its images may be large. */
const BUILD_SECONDS = 1800;

export function spareImagesOf(spec: TenantSpec): StoredSpare["images"] {
  const entries = createdServers(spec).map((server) => [server.label, imagesOf(spec, [server]).containerImages.sort()]);
  return Object.fromEntries(entries);
}

/** A digest of what the servers are, what their first boot does but for a tenant's name and keys, and their images. */
export function fitOf(spec: TenantSpec): string {
  const anonymous = { ...spec, slug: "spare", authorizedKey: [] };
  const servers = createdServers(spec).map((server) => {
    const { label, role, cloud, region, plan, image } = server;
    return [label, role, cloud, region, plan, image, fingerprintOf({ spec: anonymous, server })];
  });
  return sha256Hex(canonicalJson([servers, spareImagesOf(spec)]));
}

/** A spare's own spec. It names the keys that it takes from the tenant's, so no secret can come along. */
export function spareSpecOf(spec: TenantSpec, name: string, env: Environment): TenantSpec {
  const { baseDomain, tier, sshPort } = spec;
  const own = { name, slug: name, dns: "manual", wallClockCapSeconds: BUILD_SECONDS };
  const input = { ...own, baseDomain, tier, sshPort, servers: createdServers(spec) };
  return parseSpec(input, { env, keyOptional: true, accepted: true });
}
