import { found, type Routes } from "../api";
import type { Image } from "../machines";
import { list, lookUp, type Entity } from "./conventions";

export const LOCATIONS = Object.entries({
  fsn1: "eu-central",
  nbg1: "eu-central",
  hel1: "eu-central",
  ash: "us-east",
  hil: "us-west",
  sin: "ap-southeast",
}).map(([name, network_zone], index) => ({ id: index + 1, name, network_zone }));

const EUROPE = ["fsn1", "nbg1", "hel1"];
const AMERICA = ["ash", "hil"];

/** Both are still listed and priced, and neither can be ordered. The first is sold out in fsn1 alone. */
const [SOLD_OUT, RETIRED] = ["cx53", "cx22"];
const RETIREMENT = { announced: "2025-10-16T06:00:00Z", unavailable_after: "2025-12-31T23:59:59Z" };

/** The prices only have the real form. */
function priceAt(location: string, monthly: number): object {
  const price = (net: number): object => ({ net: net.toFixed(4), gross: (net * 1.19).toFixed(4) });
  return { location, price_hourly: price(monthly / 625), price_monthly: price(monthly) };
}

export const SERVER_TYPES = (
  [
    ["cx23", 2, 4, 40, 4, EUROPE],
    ["cx33", 4, 8, 80, 7, EUROPE],
    ["cx43", 8, 16, 160, 12, EUROPE],
    ["cpx11", 2, 2, 40, 6, AMERICA],
    ["cpx21", 3, 4, 80, 12, AMERICA],
    ["cpx31", 4, 8, 160, 21, AMERICA],
    ["cpx22", 2, 4, 80, 8, [...EUROPE, "sin"]],
    ["cpx32", 4, 8, 160, 14, [...EUROPE, "sin"]],
    ["ccx13", 2, 8, 80, 16, [...EUROPE, ...AMERICA, "sin"]],
    ["cax11", 2, 4, 40, 4, EUROPE],
    [SOLD_OUT, 16, 32, 320, 23, EUROPE],
    [RETIRED, 2, 4, 40, 4, EUROPE],
  ] as const
).map(([name, cores, memory, disk, monthly, places], index) => {
  const locations = LOCATIONS.filter((location) => places.some((place) => place === location.name));
  return {
    id: index + 101,
    name,
    description: name.toUpperCase(),
    cores,
    memory,
    disk,
    architecture: name.startsWith("cax") ? "arm" : "x86",
    deprecated: false,
    deprecation: null,
    locations: locations.map((location) => ({
      id: location.id,
      name: location.name,
      available: name !== SOLD_OUT || location.name !== "fsn1",
      deprecation: name === RETIRED ? RETIREMENT : null,
    })),
    prices: locations.map(({ name }) => priceAt(name, name === "sin" ? monthly * 1.5 : monthly)),
  };
});

type StockImage = Image & Entity & { deprecated?: string };

export const IMAGES: StockImage[] = [
  { id: 201, name: "debian-12", description: "Debian 12", suite: "bookworm" },
  { id: 202, name: "debian-13", description: "Debian 13", suite: "trixie" },
  { id: 203, name: "ubuntu-24.04", description: "Ubuntu 24.04" },
  { id: 204, name: "debian-11", description: "Debian 11", deprecated: "2025-06-01T00:00:00Z" },
];

export function describeImage(
  { id, name, description, deprecated }: StockImage,
  architecture: string,
): Entity & Record<string, unknown> {
  return {
    id,
    name,
    description,
    type: "system",
    status: "available",
    architecture,
    disk_size: 5,
    labels: {},
    deprecated: deprecated ?? null,
  };
}

export function catalogRoutes(): Routes {
  const routesOf = (kind: string, all: Entity[]): Routes => ({
    [`GET /${kind}s`]: (call) => list(call, `${kind}s`, all),
    [`GET /${kind}s/(\\d+)`]: (_, id) => ({ body: { [kind]: found(lookUp(all, id)) } }),
  });
  const pricing = {
    currency: "EUR",
    vat_rate: "19.00",
    image: { price_per_gb_month: { net: "0.0110", gross: "0.0131" } },
    server_types: SERVER_TYPES.map(({ id, name, prices }) => ({ id, name, prices })),
    primary_ips: [{ type: "ipv4", prices: LOCATIONS.map(({ name }) => priceAt(name, 0.5)) }],
  };
  return {
    "GET /pricing": () => ({ body: { pricing } }),
    ...routesOf("location", LOCATIONS),
    ...routesOf("server_type", SERVER_TYPES),
  };
}
