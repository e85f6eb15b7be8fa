export const INSPECT_PERFORMERS = {};
