import type { RulesOf } from "../operations/types";
import type { INSPECT_PERFORMERS } from "./perform";

/** None is kept: any token may read an operation that is. */
export const INSPECT_RULES: RulesOf<typeof INSPECT_PERFORMERS> = {
  credentials: {},
  "ssh-config": {},
  preview: {},
  logs: {},
  releases: {},
  "rollback-target": {},
};
