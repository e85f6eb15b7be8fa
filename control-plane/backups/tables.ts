export const BACKUP_TABLES: string[] = [];
