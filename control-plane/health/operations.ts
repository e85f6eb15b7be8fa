import type { RulesOf } from "../operations/types";
import type { HEALTH_PERFORMERS } from "./perform";

export const HEALTH_RULES: RulesOf<typeof HEALTH_PERFORMERS> = {};
