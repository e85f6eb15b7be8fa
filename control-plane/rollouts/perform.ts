export const ROLLOUT_PERFORMERS = {};
