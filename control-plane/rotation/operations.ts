import { changeTenant } from "../fleet/rows";
import type { RulesOf } from "../operations/types";
import type { ROTATION_PERFORMERS } from "./perform";

export const ROTATION_RULES: RulesOf<typeof ROTATION_PERFORMERS> = {
  rotate: {
    isExclusive: true,
    isKept: true,
    async ended(_plane, tx, { tenant: { slug }, operation: { actor }, outcome: { value, thrown } }) {
      const message = thrown ? `A rotation failed. ${thrown.message}` : `${actor} rotated ${value.rotated.join(", ")}.`;
      await changeTenant(tx, slug, {}, message);
    },
  },
};
