import { randomUUID } from "node:crypto";
import { InputError, unlessThrows } from "../../core/errors";
import { poll } from "../../core/retry";
import type { Sql } from "../../database/sql";
import { firstRow } from "../db/queries";
import { inApiTerms, problemsInApiTerms } from "../fleet/api-terms";
import { requireTenant } from "../fleet/rows";
import { HttpError } from "../http-error";
import type { Thrown } from "../jobs/tasks";
import type { Plane } from "../plane";
import type { OperationView } from "../views";
import type { InputOf, Kind, ValueOf } from "./performers";
import { RULES } from "./rules";
import type { OperationRow, Outcome } from "./types";

export interface OperationRequest<K extends Kind> {
  slug: string;
  kind: K;
  input: InputOf<K>;
  actor: string;
  /** Nobody is waiting for it. Such operations get at most half of a worker's processes. */
  scheduled?: boolean;
}

/** The most that may be waiting for one tenant at a caller's request. */
const MAX_WAITING = 20;
export const ANSWER_SECONDS = 300;

/** Queues an operation for any worker. */
export async function requestOperation<K extends Kind>(
  { vault, queue }: Plane,
  db: Sql,
  { slug, kind, input, actor, scheduled = false }: OperationRequest<K>,
): Promise<OperationRow> {
  const id = randomUUID();
  const row = await firstRow<OperationRow>(
    db,
    `INSERT INTO plane_operations (id, slug, kind, actor, scheduled, exclusive, sealed_input)
     SELECT $1, $2, $3, $4, $5, $6, $7
     WHERE $5 OR (SELECT count(*) FROM plane_operations WHERE slug = $2 AND finished_at IS NULL) < $8 RETURNING *`,
    [id, slug, kind, actor, scheduled, RULES[kind]?.isExclusive ?? false, vault.encrypt({ input }, id), MAX_WAITING],
  );
  queue.onOperation();
  if (row) return row;
  throw new HttpError(429, `${slug} has ${MAX_WAITING} operations waiting. Send this again when some have ended.`);
}

export function outcomeOf({ vault }: Plane, { id, sealed_outcome: sealed }: OperationRow): Outcome | undefined {
  if (sealed === null) return undefined;
  return unlessThrows(() => vault.decrypt<Outcome>(sealed, id)) ?? { thrown: { message: "Its outcome is damaged." } };
}

function errorOf({ code, message, problems }: Thrown): Error {
  if (problems) return new InputError(problemsInApiTerms(problems));
  return new HttpError(code === "busy" ? 409 : 502, inApiTerms(message));
}

/** Has a worker do an operation, and waits for its value. It is for reads: one that is given up on is dropped. */
export async function askOperation<K extends Kind>(plane: Plane, request: OperationRequest<K>): Promise<ValueOf<K>> {
  await requireTenant(plane.db, request.slug);
  const { id } = await requestOperation(plane, plane.db, request);
  const look = async (): Promise<Outcome | undefined> => {
    const row = await firstRow<OperationRow>(plane.db, "SELECT * FROM plane_operations WHERE id = $1", [id]);
    return row && outcomeOf(plane, row);
  };
  const outcome = await poll(look, { delayMs: 100, timeoutMs: ANSWER_SECONDS * 1000 });
  if (!outcome || !RULES[request.kind]?.isKept)
    await plane.db.query("DELETE FROM plane_operations WHERE id = $1", [id]);
  if (!outcome) throw new HttpError(504, `No worker answered within ${ANSWER_SECONDS} s. Check that one is running.`);
  if (outcome.thrown) throw errorOf(outcome.thrown);
  return outcome.value as ValueOf<K>;
}

export function operationView(plane: Plane, row: OperationRow): OperationView {
  const { id, slug, kind, state, actor } = row;
  const { value, thrown } = outcomeOf(plane, row) ?? {};
  const problems = thrown?.problems && problemsInApiTerms(thrown.problems);
  return {
    ...{ id, slug, kind, state, actor },
    result: value,
    error: thrown ? { message: inApiTerms(thrown.message), problems } : null,
    createdAt: row.created_at.toISOString(),
    finishedAt: row.finished_at?.toISOString() ?? null,
  };
}
