/** Only a job's process loads this. */
import { BACKUP_PERFORMERS } from "../backups/perform";
import { COST_PERFORMERS } from "../cost/perform";
import { HEALTH_PERFORMERS } from "../health/perform";
import { INSPECT_PERFORMERS } from "../inspect/perform";
import { MOVE_PERFORMERS } from "../moves/perform";
import { ROLLOUT_PERFORMERS } from "../rollouts/perform";
import { ROTATION_PERFORMERS } from "../rotation/perform";
import type { Performer } from "./types";

export const PERFORMERS = {
  ...BACKUP_PERFORMERS,
  ...COST_PERFORMERS,
  ...HEALTH_PERFORMERS,
  ...INSPECT_PERFORMERS,
  ...MOVE_PERFORMERS,
  ...ROLLOUT_PERFORMERS,
  ...ROTATION_PERFORMERS,
} satisfies Record<string, Performer>;

export type Kind = keyof typeof PERFORMERS;
export type InputOf<K extends Kind> = Parameters<(typeof PERFORMERS)[K]>[0];
export type ValueOf<K extends Kind> = Awaited<ReturnType<(typeof PERFORMERS)[K]>>;
