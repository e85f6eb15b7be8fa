import { type MonthlyCost, type PriceList, type Priced, costOf, sumPrices } from "../cost";
import type { TenantState } from "../stack/state";
import { runningServers } from "../up/resizes";
import type { CostChange } from "./types";

/** @param state Its servers are priced as they exist, which after a failed run may match neither spec. */
export async function costChange(state: TenantState, wanted: Priced[], prices: PriceList): Promise<CostChange> {
  const billed = runningServers(state).filter(({ plan }) => plan !== "");
  const [before, after] = await Promise.all([costOf(billed, prices), costOf(wanted, prices)]);
  const unpriced = ({ servers }: MonthlyCost): string =>
    `${servers.flatMap(({ price, cloud, region, plan }) => (price ? [] : `${cloud} ${region} ${plan}`)).sort()}`;
  const saved = before.totals.map((price) => ({ ...price, amount: -price.amount }));
  return {
    before,
    after,
    change: sumPrices([...after.totals, ...saved]).filter(({ amount }) => amount !== 0),
    complete: unpriced(before) === unpriced(after),
  };
}
