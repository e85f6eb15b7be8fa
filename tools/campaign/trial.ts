import type { LeakFinder } from "./leaks";
import type { Tenant } from "./tenant";
import type { World } from "./worlds/world";

/** A tenant under test, the world that it is built in, and what is known of its secrets. */
export interface Trial {
  world: World;
  tenant: Tenant;
  leaks: LeakFinder;
}
