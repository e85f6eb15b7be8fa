export const TOKEN_TABLES: string[] = [];
