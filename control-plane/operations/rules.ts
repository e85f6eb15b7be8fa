import { BACKUP_RULES } from "../backups/operations";
import { COST_RULES } from "../cost/operations";
import { HEALTH_RULES } from "../health/operations";
import { INSPECT_RULES } from "../inspect/operations";
import { MOVE_RULES } from "../moves/operations";
import { ROLLOUT_RULES } from "../rollouts/operations";
import { ROTATION_RULES } from "../rotation/operations";
import type { Rules } from "./types";

export const RULES: Partial<Record<string, Rules>> = {
  ...BACKUP_RULES,
  ...COST_RULES,
  ...HEALTH_RULES,
  ...INSPECT_RULES,
  ...MOVE_RULES,
  ...ROLLOUT_RULES,
  ...ROTATION_RULES,
};

export const KEPT_KINDS = Object.keys(RULES).filter((kind) => RULES[kind]?.isKept);
