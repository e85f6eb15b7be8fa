import type { MemberList } from "../trust/list";
import type { Roster } from "./roster";

/** Where a guard's knowledge of the nodes comes from: the state on its own machine, or another guard. */
export interface RosterSource {
  /** Fetches the news, and throws what is in the way. */
  refresh(): Promise<void>;
  /** The last that it had, less the nodes that it knows to be revoked. It throws if there is none. */
  roster(): Roster;
  /** Why the roster may be wrong by now, so that it is good for refusing but not for admitting. */
  doubt(): string | undefined;
  /** It throws if there is none. */
  list(): MemberList;
  /** Whether the roster is the one that goes with the list. If not, it may lack members that the list has. */
  isRosterListed(): boolean;
  /** As `certificateFor`, for the member whose secret is in `authorization`. */
  certificate(authorization: string, report: string): Promise<string>;
}
