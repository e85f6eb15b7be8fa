/* The backend's spares as they were last seen, so that no request has to read a stack. */
import type { z } from "zod";
import type { Sql } from "../../database/sql";
import type { SpareList } from "../../tenants/spares/types";
import { spareList } from "./views";

const NONE = { spares: [], monthlyCost: { totals: [], complete: true } };

export async function knownSpares(db: Sql): Promise<z.infer<typeof spareList>> {
  const { rows } = await db.query<{ spares: string | null }>("SELECT spares FROM plane_installation", []);
  return spareList.safeParse(JSON.parse(rows[0]?.spares ?? "null")).data ?? NONE;
}

export async function storeSpares(db: Sql, { spares, monthlyCost }: SpareList): Promise<void> {
  const text = spares.length > 0 ? JSON.stringify({ spares, monthlyCost }) : null;
  await db.query("UPDATE plane_installation SET spares = $1 WHERE spares IS DISTINCT FROM $1::text", [text]);
}
