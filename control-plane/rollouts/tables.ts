export const ROLLOUT_TABLES: string[] = [];
