/** How a bake names what it makes. Images and forgotten builders are recognised by these, so they are a stored format. */
import type { Owned } from "../../clouds/owned";
import { BAKE_LOG, cloudLabel } from "../../spec/slug";

/** A Linode firewall's label has the shortest limit of all. */
const MAX_BUILDER_LABEL = 32;
const MAX_IMAGE_LABEL = 50;

export const builderLabel = (bakeId: string): string => cloudLabel([BAKE_LOG, bakeId], MAX_BUILDER_LABEL);
export const imageLabel = (slug: string, bakeId: string): string => cloudLabel([slug, bakeId], MAX_IMAGE_LABEL);

/** The name of the lock that a bake holds for as long as it needs its builder. */
export const lockOf = (bakeId: string): string => `${BAKE_LOG}-${bakeId}`;

/** The id of the bake whose builder this is part of, if it is. */
export function bakeIdOf({ tenantId, label }: Owned): string | undefined {
  return tenantId !== undefined && label === builderLabel(tenantId) ? tenantId : undefined;
}

export function describeImage(base: string, slug: string, servers: readonly string[]): string {
  return `Baked by hiveforge from ${base} for ${slug} (${servers.length > 3 ? `${servers.length} servers` : servers.join(", ")})`;
}

export function baseIn(description: string): string | null {
  return /^Baked by hiveforge from ([\w./-]+) for /.exec(description)?.[1] ?? null;
}
