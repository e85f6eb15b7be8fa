import type { RulesOf } from "../operations/types";
import type { BACKUP_PERFORMERS } from "./perform";

export const BACKUP_RULES: RulesOf<typeof BACKUP_PERFORMERS> = {};
