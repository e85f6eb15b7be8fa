import type { Leftover } from "../../state/results";

export const ROLLOUT_STATES = ["running", "stopped", "done", "cancelled", "reverted"] as const;
export const ROLLOUT_ACTIONS = ["up", "repair", "reboot"] as const;
export const ROLLOUT_OUTCOMES = ["pending", "running", "watching", "ok", "failed", "skipped", "reverted"] as const;

export type RolloutState = (typeof ROLLOUT_STATES)[number];
export type RolloutAction = (typeof ROLLOUT_ACTIONS)[number];
export type RolloutOutcome = (typeof ROLLOUT_OUTCOMES)[number];

export interface RolloutTenant {
  slug: string;
  /** 0 is the canary. Null for a tenant that is skipped. */
  wave: number | null;
  outcome: RolloutOutcome;
  message: string | null;
  /** Each key that changes, with its secrets masked. */
  changes: string[];
}

export interface Rollout {
  id: string;
  state: RolloutState;
  action: RolloutAction;
  /** Whether it is taking its change back, or has. */
  reverting: boolean;
  waveSize: number;
  watchSeconds: number;
  actor: string;
  /** Why it stopped. */
  error: string | null;
  createdAt: string;
  updatedAt: string;
  tenants: (RolloutTenant & { leftovers: Leftover[] })[];
}

/** Why rollouts leave a tenant out. Its times are in ISO 8601. */
export interface Hold {
  reason: string;
  by: string;
  at: string;
  until: string | null;
}
