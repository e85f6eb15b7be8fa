/** Keeps the watches true to the fleet. */
import { urlOf } from "../../spec/hostnames";
import { type Site, siteOf } from "../../tenants/check/site";
import { type TenantRow, storedSpec, withTenant } from "../fleet/rows";
import type { Plane } from "../plane";
import { IS_BUILT, IS_WATCHED, addToHistory, observe, watchOf } from "./watches";

/** So that a first start with a large fleet keeps answering requests. */
const BATCH = 250;

async function slugsWhere({ db }: Plane, condition: string): Promise<string[]> {
  const { rows } = await db.query<{ slug: string }>(
    `SELECT slug FROM plane_watches JOIN plane_tenants USING (slug) WHERE ${condition} LIMIT $1`,
    [BATCH],
  );
  return rows.map(({ slug }) => slug);
}

/** A tenant that is suspended or being torn down is neither up nor down, and starts afresh if it is resumed. */
async function forgetUnwatched(plane: Plane): Promise<void> {
  const isStale = `NOT ${IS_WATCHED} AND (health IS NOT NULL OR failing_since IS NOT NULL OR is_down)`;
  for (const slug of await slugsWhere(plane, isStale)) {
    await withTenant(plane, slug, async (tx, { teardown, health }) => {
      if ((await watchOf(tx, slug))?.is_watched !== false) return;
      await tx.query("UPDATE plane_watches SET failing_since = NULL, is_down = false WHERE slug = $1", [slug]);
      if (!health) return;
      await tx.query("UPDATE plane_tenants SET health = NULL WHERE slug = $1", [slug]);
      const detail = teardown ? "It is being torn down." : "It is suspended.";
      await addToHistory(tx, slug, { state: "unknown", detail }, new Date().toISOString());
    });
  }
}

export async function matchFleet(plane: Plane): Promise<void> {
  // The history goes too, as the slug's next tenant may be another customer's.
  await plane.db.query(
    `WITH gone AS (DELETE FROM plane_watches WHERE slug IN (SELECT slug FROM plane_tenants WHERE NOT ${IS_BUILT}))
     INSERT INTO plane_watches (slug) SELECT slug FROM plane_tenants AS tenant
     WHERE ${IS_BUILT} AND NOT EXISTS (SELECT FROM plane_watches WHERE slug = tenant.slug) ON CONFLICT DO NOTHING`,
    [],
  );
  await forgetUnwatched(plane);
}

/** Gives a random place in the period to those that have none, or one from a longer period. */
export async function spread({ db }: Plane, column: "fetch_at" | "check_at", seconds: number): Promise<void> {
  await db.query(
    `UPDATE plane_watches SET ${column} = now() + make_interval(secs => random() * $1::float8) WHERE slug IN (
       SELECT slug FROM plane_watches WHERE ${column} IS NULL OR ${column} > now() + make_interval(secs => 2 * $1::float8)
       FOR UPDATE SKIP LOCKED)`,
    [seconds],
  );
}

function siteFor(plane: Plane, row: TenantRow): Site | null {
  const spec = storedSpec(plane, row);
  // An edit that has not worked may name a domain that nothing serves.
  const origin = row.outline && spec && spec.baseDomain !== row.outline.baseDomain ? urlOf(row.outline) : row.url;
  return origin === null ? null : spec ? siteOf(origin, spec) : { origin, path: "/" };
}

/** A watch follows an edit once that has worked. Until then the site is where it was. */
export async function followEdits(plane: Plane): Promise<void> {
  const digest = "spec_digest || CASE WHEN job_id IS NULL AND error IS NULL THEN '' ELSE ' unproved' END";
  const { rows } = await plane.db.query<TenantRow & { digest: string }>(
    `SELECT plane_tenants.*, ${digest} AS digest FROM plane_tenants JOIN plane_watches USING (slug)
     WHERE site_digest IS NULL OR (site_digest <> spec_digest AND job_id IS NULL AND error IS NULL) LIMIT $1`,
    [BATCH],
  );
  if (rows.length === 0) return;
  const sites = rows.map((row) => ({ slug: row.slug, digest: row.digest, site: siteFor(plane, row) }));
  await plane.db.query(
    `UPDATE plane_watches SET site = edit.site, site_digest = edit.digest
     FROM json_to_recordset($1::text::json) AS edit (slug text, digest text, site json) WHERE plane_watches.slug = edit.slug`,
    [JSON.stringify(sites)],
  );
}

/** What was last seen of a site does not hold once it is gone from the spec, or once no service fetches it. */
export async function forgetUnfetched(plane: Plane, isFetching: boolean): Promise<void> {
  const isUnfetched = isFetching ? "site IS NULL" : "fetch_at < now() - interval '2 minutes'";
  for (const slug of await slugsWhere(plane, `health->>'state' <> 'unknown' AND ${isUnfetched}`)) {
    await withTenant(plane, slug, async (tx) => {
      const watch = await watchOf(tx, slug);
      const detail = watch?.site ? "No service is fetching its site." : "It has no site.";
      if (watch) await observe(tx, watch, { verdict: { state: "unknown", detail } });
    });
  }
}
