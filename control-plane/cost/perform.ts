import { type MonthlyCost, type Priced, costOf } from "../../tenants/cost";
import { prices } from "../jobs/read-stacks";

export const COST_PERFORMERS = {
  /** The cost of each list of servers. */
  prices: (lists: Priced[][]): Promise<MonthlyCost[]> => Promise.all(lists.map((servers) => costOf(servers, prices))),
};
