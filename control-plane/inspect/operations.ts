import type { RulesOf } from "../operations/types";
import type { INSPECT_PERFORMERS } from "./perform";

export const INSPECT_RULES: RulesOf<typeof INSPECT_PERFORMERS> = {};
