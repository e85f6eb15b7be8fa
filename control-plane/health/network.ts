/** Tells an outage of our own network from one of a site. The other sites are the reference, so no third party is asked. */
import type { Site } from "../../tenants/check/site";
import { firstRow } from "../db/queries";
import type { Plane } from "../plane";
import { announce } from "./announce";
import type { Fetcher } from "./fetcher";
import { IS_WATCHED } from "./watches";

const REFERENCES = 5;

/** Whether the sites that answered last are all silent now. One site alone is no evidence: it may just be down. */
export async function isCutOff(plane: Plane, fetcher: Fetcher): Promise<boolean> {
  const { rows } = await plane.db.query<{ site: Site; at: Date }>(
    `SELECT site, now() AS at FROM plane_watches JOIN plane_tenants USING (slug)
     WHERE ${IS_WATCHED} AND site IS NOT NULL AND (NOT is_down OR answered_at = fetched_at)
       AND (action, job_state) IS DISTINCT FROM ('reboot', 'running')
     ORDER BY answered_at DESC NULLS LAST LIMIT $1`,
    [REFERENCES],
  );
  if (rows.length < 2) return false;
  const heardAt = await new Promise<Date | undefined>((resolve, reject) => {
    const fetches = rows.map(async ({ site, at }) => (await fetcher.fetch(site)).answered && resolve(at));
    Promise.all(fetches).then(() => resolve(undefined), reject);
  });
  // The network's return is told before the site that stays down.
  if (heardAt) await noteNetworkWorks(plane, heardAt);
  return heardAt === undefined;
}

/** Whether the network counts as out. It does not while another service hears the sites. */
export function noteNetworkOut({ db, log }: Plane, periodSeconds: number, example: string): Promise<boolean> {
  return db.transaction(async (tx) => {
    const known = await firstRow<{ since: Date | null }>(
      tx,
      "SELECT network_out_since AS since FROM plane_health FOR UPDATE",
    );
    if (known?.since) return true;
    const seen = await firstRow<{ sites: number; is_heard: boolean | null }>(
      tx,
      `SELECT count(*)::int AS sites, max(answered_at) > now() - make_interval(secs => $1) AS is_heard
       FROM plane_watches JOIN plane_tenants USING (slug) WHERE ${IS_WATCHED} AND site IS NOT NULL`,
      [periodSeconds * 0.75],
    );
    if (!seen || seen.is_heard) return false;
    await tx.query("UPDATE plane_health SET network_out_since = now()");
    const text =
      `None of the ${seen.sites} sites answers the control plane, so its own network is probably out. ` +
      `If that works, look at what the sites share, such as their DNS or their cloud. ${example}`;
    await announce(tx, { type: "network.down", text, details: { sites: seen.sites } });
    log(text);
    return true;
  });
}

/** For a site that has answered a fetch which began at `at`. */
export async function noteNetworkWorks({ db, log }: Plane, at: Date): Promise<void> {
  const wasOut = "SELECT network_out_since AS since FROM plane_health WHERE network_out_since < $1";
  if (!(await firstRow(db, wasOut, [at]))) return;
  await db.transaction(async (tx) => {
    const out = await firstRow<{ since: Date }>(tx, `${wasOut} FOR UPDATE`, [at]);
    if (!out) return;
    await tx.query("UPDATE plane_health SET network_out_since = NULL");
    const text = "The control plane reaches the sites again.";
    await announce(tx, { type: "network.up", text, details: { downSince: out.since.toISOString() } });
    log(text);
  });
}
