import { money } from "../../tenants/preview/wording";
import type { Spare, SpareList, SparesResult } from "../../tenants/spares/types";
import { type Line, type Span, bold, count, cyan, green, listing, mark, red, yellow } from "../output/text";
import { failureLines, leftoverLines } from "./tenant";

const STYLES: Record<Spare["state"], (text: string) => Span> = {
  ...{ building: cyan, ready: green, old: yellow },
  ...{ taken: yellow, broken: red, deleting: cyan },
};

function costOf({ totals, complete }: Spare["monthlyCost"]): string {
  if (complete) return money(totals);
  return totals.length > 0 ? `at least ${money(totals)}` : "a price that is not known";
}

/** Nothing if there are no spares. */
export function spareCostLines({ spares, monthlyCost }: SpareList): string[] {
  const cost = costOf(monthlyCost);
  return spares.length > 0 ? [`${count(spares.length, "spare")}${cost && `, billed ${cost} a month`}.`] : [];
}

export function spareLines(list: SpareList): Line[] {
  const rows = list.spares.map(({ name, pool, state, createdAt, servers, monthlyCost }) => [
    ...[bold(name), pool ?? "", STYLES[state](state), createdAt?.slice(0, 16).replace("T", " ") ?? ""],
    servers.map(({ cloud, region, plan }) => `${cloud} ${region} ${plan}`).join(", "),
    monthlyCost.complete ? money(monthlyCost.totals) : "not known",
  ]);
  const heading = ["SPARE", "POOL", "STATE", "MADE (UTC)", "SERVERS", "A MONTH"];
  const total = spareCostLines(list);
  return [...listing(heading, rows, "There are no spares."), ...(total.length > 0 ? ["", ...total] : [])];
}

export function changeLines(result: SparesResult): Line[] {
  const { built, deleted, error, leftovers } = result;
  const done = [
    ...(built.length > 0 ? [`Built ${count(built.length, "spare")}.`] : []),
    ...(deleted.length > 0 ? [`Deleted ${count(deleted.length, "spare")}.`] : []),
    ...(error ? ["It did not finish."] : []),
  ];
  return [
    "",
    [mark(!error && leftovers.length === 0), done.join(" ") || "Nothing had to change."],
    ...failureLines(error),
    ...leftoverLines(result),
    "",
    ...spareLines(result),
  ];
}
