/** The holds are kept beside the stacks, where the command finds them too. A tenant's row has a copy. */
import type { Sql } from "../../database/sql";
import { listHolds, storeHold } from "../../tenants/rollout/holds";
import { type TenantRow, changeTenant, lockTenant } from "../fleet/rows";
import { HttpError, unknownTenant } from "../http-error";
import type { Plane } from "../plane";
import { withRollouts } from "./store";
import type { Hold } from "./views";

export function setHold(plane: Plane, slug: string, hold: Hold | null, actor: string): Promise<TenantRow> {
  return withRollouts(plane, async (tx) => {
    const row = await lockTenant(tx, slug);
    if (!row) throw unknownTenant(slug);
    if (hold && row.outcome === "DESTROYED") throw new HttpError(409, `${slug} is destroyed, so no rollout runs it.`);
    // A live tenant may well have a dry run's slug.
    if (plane.target.mode !== "dry-run") await storeHold(plane.env, slug, hold);
    if (!hold && !row.hold) return row;
    const message = hold ? `${actor} holds it out of rollouts: ${hold.reason}` : `${actor} has released its hold.`;
    return changeTenant(tx, slug, { hold }, message);
  });
}

/** Copies what the command has held or released. */
export async function copyHolds({ env, target }: Plane, tx: Sql): Promise<void> {
  if (target.mode === "dry-run") return;
  const holds = Object.fromEntries((await listHolds({ env })).map(({ slug, ...hold }) => [slug, hold]));
  // The slug's next tenant may be another customer's.
  const { rows: gone } = await tx.query<Pick<TenantRow, "slug" | "updated_at">>(
    "SELECT slug, updated_at FROM plane_tenants WHERE slug = ANY($1::text[]) AND outcome = 'DESTROYED'",
    [Object.keys(holds)],
  );
  for (const { slug, updated_at } of gone) {
    if (Date.parse(`${holds[slug]?.at}`) < Number(updated_at)) await storeHold(env, slug, null);
  }
  await tx.query(
    `UPDATE plane_tenants SET hold = $1::text::jsonb -> slug WHERE hold IS DISTINCT FROM $1::text::jsonb -> slug`,
    [JSON.stringify(holds)],
  );
}
