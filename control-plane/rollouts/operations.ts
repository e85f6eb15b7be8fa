import type { RulesOf } from "../operations/types";
import type { ROLLOUT_PERFORMERS } from "./perform";

export const ROLLOUT_RULES: RulesOf<typeof ROLLOUT_PERFORMERS> = { "rollout-look": {} };
