export const COST_PERFORMERS = {};
