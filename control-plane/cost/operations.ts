import type { RulesOf } from "../operations/types";
import type { COST_PERFORMERS } from "./perform";

export const COST_RULES: RulesOf<typeof COST_PERFORMERS> = { prices: {} };
