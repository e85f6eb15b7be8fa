import type { RulesOf } from "../operations/types";
import type { MOVE_PERFORMERS } from "./perform";

export const MOVE_RULES: RulesOf<typeof MOVE_PERFORMERS> = { "move-preview": {} };
