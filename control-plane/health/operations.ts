import type { RulesOf } from "../operations/types";
import { storeCheck } from "./store-check";
import type { HEALTH_PERFORMERS } from "./perform";

export const HEALTH_RULES: RulesOf<typeof HEALTH_PERFORMERS> = {
  check: { isKept: true, ended: storeCheck },
};
