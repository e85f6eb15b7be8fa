import type { Leftover } from "../../state/results";
import type { RotatableSecret } from "../rotation/names";
import type { NewVpnKey } from "../rotation/result";

export const ROLLOUT_STATES = ["running", "stopped", "done", "cancelled", "reverted"] as const;
export const ROLLOUT_ACTIONS = ["up", "repair", "reboot", "rotate"] as const;
export const ROLLOUT_OUTCOMES = ["pending", "running", "watching", "ok", "failed", "skipped", "reverted"] as const;

export type RolloutState = (typeof ROLLOUT_STATES)[number];
export type RolloutAction = (typeof ROLLOUT_ACTIONS)[number];
export type RolloutOutcome = (typeof ROLLOUT_OUTCOMES)[number];

export const appliesSpecs = (action: RolloutAction): boolean => action === "up" || action === "repair";

export interface RolloutTenant {
  slug: string;
  /** 0 is the canary. Null for a tenant that is skipped. */
  wave: number | null;
  outcome: RolloutOutcome;
  message: string | null;
  /** Each key that changes, with its secrets masked. */
  changes: string[];
  /** In a rotation: those that it is to replace, and that may still be in force. */
  oldSecrets?: RotatableSecret[];
  /** In a rotation: those that stay, since the tenant's spec gives them. */
  givenSecrets?: RotatableSecret[];
  /** After a rotation: what the VPN's peers must be told. */
  vpn?: NewVpnKey[];
}

export interface Rollout {
  id: string;
  state: RolloutState;
  action: RolloutAction;
  /** What a rotation replaces. */
  secrets?: RotatableSecret[];
  /** Whether it is taking its change back, or has. */
  reverting: boolean;
  waveSize: number;
  watchSeconds: number;
  actor: string;
  /** Why it stopped, or which tenants it had to leave. */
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
