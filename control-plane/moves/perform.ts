/** Only a job's process loads this. */
import type { SpecRequest } from "../../spec/defaults";
import { abandonMove, finishMove, move, planMoveOf } from "../../tenants/move";
import type { MovePlan, MoveResult } from "../../tenants/move/types";
import type { CommonOptions } from "../../tenants/types";
import { readTenant } from "../jobs/read-stacks";
import type { Answer, Task } from "../jobs/tasks";
import type { OperationContext } from "../operations/types";
import { movedRequest } from "./destination";

export const MOVE_PERFORMERS = {
  "move-preview": (
    { request, partial }: { request: SpecRequest; partial?: boolean },
    { common }: OperationContext,
  ): Promise<MovePlan> => planMoveOf(request, { ...common, partial }),
};

/** The `value` of a move's answer. */
export type Moved = Pick<MoveResult, "outcome" | "backup">;

function runMove({ kind, spec, defaulted = {}, options }: Task, common: CommonOptions): Promise<MoveResult> {
  const { destination, force } = options;
  if (kind === "abandon-move") return abandonMove(spec.slug, common);
  if (!destination) return finishMove(spec.slug, { ...common, force });
  return move(movedRequest({ spec, defaulted }, destination, common.env ?? {}), {
    ...common,
    force,
    partial: destination.partial,
  });
}

export async function performMove(task: Task, common: CommonOptions): Promise<Answer> {
  const { tenant, outcome, backup } = await runMove(task, common);
  const reading = await readTenant(task.spec.slug, task.key, { ...common, signal: undefined });
  return { ...reading, result: tenant, value: { outcome, backup } satisfies Moved };
}
