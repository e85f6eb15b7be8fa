export const BACKUP_PERFORMERS = {};
