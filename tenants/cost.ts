import { CLOUDS, clientOf, createdServers } from "../clouds";
import type { Price } from "../clouds/price";
import { messageOf } from "../core/errors";
import type { Environment } from "../core/home";
import type { CloudServerSpec, TenantSpec } from "../spec/types";

export type { Price };

type Offer = Pick<CloudServerSpec, "cloud" | "region" | "plan">;
export type Priced = Offer & { label: string };
type Quote = { price: Price; reason?: undefined } | { price: null; reason: string };

export interface MonthlyCost {
  /** One sum for each currency, of the servers whose price is known. */
  totals: Price[];
  /** False if some server's price is not known. */
  complete: boolean;
  /** The servers that hiveforge creates. One with no price has the reason. */
  servers: (Priced & Quote)[];
}

export interface CostOptions {
  /** Tokens and endpoints. @default process.env */
  env?: Environment;
  /** Shared between calls, it saves asking for a price again. It brings its own `env`. */
  prices?: PriceList;
}

const PRICE_KEPT_MS = 3_600_000;
const FAILURE_KEPT_MS = 60_000;

const inCents = (amount: number): number => Math.round(amount * 100) / 100;

/** The clouds' listed prices, each remembered for an hour. A cloud with no token is not asked. */
export class PriceList {
  private readonly quotes = new Map<string, { quote: Promise<Quote>; until: number }>();

  constructor(private readonly env: Environment = process.env) {}

  quote({ cloud, region, plan }: Offer): Promise<Quote> {
    const key = `${cloud} ${region} ${plan}`;
    const known = this.quotes.get(key);
    if (known && known.until > Date.now()) return known.quote;
    const entry = { quote: this.ask({ cloud, region, plan }), until: Date.now() + PRICE_KEPT_MS };
    this.quotes.set(key, entry);
    return entry.quote.then((quote) => {
      if (!quote.price) entry.until = Date.now() + FAILURE_KEPT_MS;
      return quote;
    });
  }

  private async ask(offer: Offer): Promise<Quote> {
    const cloud = CLOUDS[offer.cloud];
    const client = clientOf(cloud, this.env);
    if (!client) return { price: null, reason: `${cloud.tokenVariables[0]} is not set.` };
    try {
      const price = await cloud.monthlyPrice(client, offer);
      if (price && Number.isFinite(price.amount)) return { price: { ...price, amount: inCents(price.amount) } };
      return { price: null, reason: `${cloud.title} lists no price for ${offer.plan} in ${offer.region}.` };
    } catch (error) {
      return { price: null, reason: messageOf(error) };
    }
  }
}

/** One sum for each currency, in the order of their codes. */
export function sumPrices(prices: readonly Price[]): Price[] {
  return [...new Set(prices.map(({ currency }) => currency))].sort().map((currency) => ({
    amount: inCents(prices.reduce((sum, price) => sum + (price.currency === currency ? price.amount : 0), 0)),
    currency,
  }));
}

/** What a tenant's created servers cost at their clouds' listed prices. A price that cannot be had is no error. */
export async function monthlyCost(spec: Pick<TenantSpec, "servers">, options: CostOptions = {}): Promise<MonthlyCost> {
  return costOf(createdServers(spec), options.prices ?? new PriceList(options.env));
}

export async function costOf(wanted: readonly Priced[], prices: PriceList): Promise<MonthlyCost> {
  const offers = wanted.map(({ label, cloud, region, plan }) => ({ label, cloud, region, plan }));
  const servers = await Promise.all(offers.map(async (offer) => ({ ...offer, ...(await prices.quote(offer)) })));
  return {
    totals: sumPrices(servers.flatMap(({ price }) => price ?? [])),
    complete: servers.every(({ price }) => price),
    servers,
  };
}
