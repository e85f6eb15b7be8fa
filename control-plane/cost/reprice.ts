/** Asks again for the prices that are not known. A worker does the asking, since it has the clouds' tokens. */
import { createdServers } from "../../clouds";
import { poll } from "../../core/retry";
import type { MonthlyCost, Priced } from "../../tenants/cost";
import { type Chore, every } from "../chores";
import { firstRow } from "../db/queries";
import { type TenantRow, storedSpec } from "../fleet/rows";
import { costAfter } from "../fleet/stack-changes";
import { outcomeOf, requestOperation } from "../operations/requests";
import type { OperationRow, Outcome } from "../operations/types";
import type { Plane } from "../plane";
import { Retries } from "./retries";
import { IS_UNPRICED } from "./unpriced";

const TURN_MS = 60_000;
const BATCH = 100;

/** As they were when it was last healthy, since its spec may be an edit that was refused. */
function serversOf(plane: Plane, row: TenantRow): Priced[] | undefined {
  const spec = storedSpec(plane, row);
  if (!spec) return undefined;
  const wanted = createdServers(spec).map(({ label, cloud, region, plan }) => ({ label, cloud, region, plan }));
  const built = row.outline?.servers.filter(({ region }) => region !== undefined);
  // The first release stored no plan in `outline`.
  return row.outcome === "ACTIVE" && built?.every(({ plan }) => plan) ? (built as Priced[]) : wanted;
}

/** One operation for many tenants, which is filed under one of them. It is empty if that fails. */
async function ask(plane: Plane, slug: string, input: Priced[][], signal: AbortSignal): Promise<MonthlyCost[]> {
  const request = { slug, kind: "prices" as const, input, actor: "control-plane", scheduled: true };
  const { id } = await requestOperation(plane, plane.db, request);
  const look = async (): Promise<Outcome | undefined> => {
    const row = await firstRow<OperationRow>(plane.db, "SELECT * FROM plane_operations WHERE id = $1", [id]);
    return row ? outcomeOf(plane, row) : { value: [] };
  };
  try {
    return ((await poll(look, { delayMs: 500, signal })).value ?? []) as MonthlyCost[];
  } finally {
    await plane.db.query("DELETE FROM plane_operations WHERE id = $1", [id]);
  }
}

async function reprice(plane: Plane, slugs: string[], stopping: AbortSignal): Promise<void> {
  const { rows } = await plane.db.query<TenantRow>("SELECT * FROM plane_tenants WHERE slug = ANY($1::text[])", [slugs]);
  const tenants = rows.flatMap((row) => {
    const servers = serversOf(plane, row);
    return servers ? [{ row, servers }] : [];
  });
  if (!tenants[0]) return;
  const lists = tenants.map(({ servers }) => servers);
  const costs = await ask(plane, tenants[0].row.slug, lists, stopping);
  for (const [index, { row }] of tenants.entries()) {
    const cost = costAfter(row, costs[index]);
    if (!cost?.complete && cost?.totals?.length === row.cost?.totals?.length) continue;
    // A run or another service may have priced it meanwhile.
    await plane.db.query(`UPDATE plane_tenants SET cost = $3 WHERE slug = $1 AND last_event = $2 AND ${IS_UNPRICED}`, [
      row.slug,
      row.last_event,
      cost,
    ]);
  }
}

/** The intervals start anew with the service, which may have been restarted to give it a token. */
export function keepPricesKnown(plane: Plane): Chore[] {
  const retries = new Retries();
  const turn = async (stopping: AbortSignal): Promise<void> => {
    const { rows } = await plane.db.query<Pick<TenantRow, "slug">>(
      `SELECT slug FROM plane_tenants WHERE ${IS_UNPRICED} AND job_state IS DISTINCT FROM 'running'`,
      [],
    );
    const due = retries.due(rows.map(({ slug }) => slug));
    while (due.length > 0 && !stopping.aborted) await reprice(plane, due.splice(0, BATCH), stopping);
  };
  return [every(plane, TURN_MS, turn)];
}
