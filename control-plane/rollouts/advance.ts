import { messageOf } from "../../core/errors";
import { type Chore, every } from "../chores";
import type { Plane } from "../plane";
import { copyHolds } from "./holds";
import { stepRollout } from "./step";
import { requireRollout, withRollouts } from "./store";

const [ACTIVE_MS, IDLE_MS] = [200, 1_000];
/** How soon a hold that the command has set shows in the API. */
const [ACTIVE_HOLDS_MS, IDLE_HOLDS_MS] = [1_000, 5_000];

export function advanceRollouts(plane: Plane): Chore[] {
  let [isIdle, holdsCopiedAt] = [true, 0];
  const advance = async (): Promise<void> => {
    const query = "SELECT id FROM plane_rollouts WHERE is_active ORDER BY number";
    const { rows } = await plane.db.query<{ id: string }>(query, []);
    isIdle = rows.length === 0;
    if (Date.now() - holdsCopiedAt > (isIdle ? IDLE_HOLDS_MS : ACTIVE_HOLDS_MS)) {
      await withRollouts(plane, (tx) => copyHolds(plane, tx));
      holdsCopiedAt = Date.now();
    }
    const errors: string[] = [];
    for (const { id } of rows) {
      await withRollouts(plane, async (tx) => stepRollout({ plane, tx, rollout: await requireRollout(tx, id) })).catch(
        (error: unknown) => errors.push(`The rollout ${id} cannot go on. ${messageOf(error)}`),
      );
    }
    if (errors.length > 0) throw new Error(errors.join(" "));
  };
  return [every(plane, () => (isIdle ? IDLE_MS : ACTIVE_MS), advance)];
}
