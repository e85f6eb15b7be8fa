export { type HoldOptions, holdTenant, listHolds, releaseHold } from "./holds";
export type { RolloutOptions, RolloutPlan, RolloutSelection, SteerOptions } from "./options";
export { cancelRollout, listRollouts, previewRollout, resumeRollout, revertRollout } from "./rollouts";
export { rollOut, rolloutStatus } from "./rollouts";
export type { Hold, Rollout, RolloutAction, RolloutOutcome, RolloutState, RolloutTenant } from "./types";
