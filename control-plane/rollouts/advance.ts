import type { Chore } from "../chores";
import type { Plane } from "../plane";
import type { ServeOptions } from "../settings";

export function advanceRollouts(_plane: Plane, _options: ServeOptions): Chore[] {
  return [];
}
