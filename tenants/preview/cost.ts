import { createdServers } from "../../clouds";
import type { CloudServerSpec } from "../../spec/types";
import { type MonthlyCost, type PriceList, monthlyCost, sumPrices } from "../cost";
import type { TenantState } from "../stack/state";
import type { CostChange } from "./types";

/** Prices the servers that exist, which after a failed run may match neither the old spec nor the new. */
function billedServers(state: TenantState): CloudServerSpec[] {
  const described = [state.healthySpec, state.spec].flatMap((spec) => (spec ? createdServers(spec) : []));
  return (state.builtPlacement?.servers ?? []).flatMap(
    ({ label, cloud }) => described.find((server) => server.label === label && server.cloud === cloud) ?? [],
  );
}

export async function costChange(
  state: TenantState,
  wanted: CloudServerSpec[],
  prices: PriceList,
): Promise<CostChange> {
  const [before, after] = await Promise.all([
    monthlyCost({ servers: billedServers(state) }, { prices }),
    monthlyCost({ servers: wanted }, { prices }),
  ]);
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
