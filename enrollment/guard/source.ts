import type { MemberList } from "../trust/list";
import type { Roster } from "./roster";

/** Where a guard's knowledge of the nodes comes from: the state on its own machine, or another guard. */
export interface RosterSource {
  /** Updates the roster and the member list. It throws if it cannot. */
  refresh(): Promise<void>;
  /** The latest roster, less the nodes that it knows to be revoked. It throws if there is none. */
  roster(): Roster;
  /** Why the roster may be wrong by now, if it may. A guard then still refuses by it, but admits nobody. */
  whyStale(): string | undefined;
  /** It throws if there is none. */
  list(): MemberList;
  /** Whether the roster is the one that goes with the list. If not, it may lack members that the list has. */
  isRosterListed(): boolean;
  /** As `certificateFor`, for the member whose secret is in `authorization`. */
  certificate(authorization: string, report: string): Promise<string>;
}
