export const HEALTH_PERFORMERS = {};
