import { z } from "zod";
import { found, type Routes } from "../api";
import type { Image } from "../machines";
import type { Instance } from "./account";
import { invalid, list } from "./conventions";

const REGIONS = `ap-northeast ap-south ap-southeast ap-west au-mel br-gru ca-central de-fra-2 es-mad eu-central
  eu-west fr-par gb-lon id-cgk in-bom-2 in-maa it-mil jp-osa jp-tyo-3 nl-ams se-sto sg-sin-2 us-central us-east us-iad
  us-lax us-mia us-ord us-sea us-southeast us-west`
  .split(/\s+/)
  .map((id) => ({ id, label: id, status: "ok", capabilities: ["Linodes", "Backups", "Cloud Firewall", "Metadata"] }));

const priceOf = (monthly: number): { hourly: number; monthly: number } => ({
  hourly: Number((monthly * 0.0015).toFixed(4)),
  monthly: Number(monthly.toFixed(2)),
});

const TYPES = (
  [
    ["g6-nanode-1", 1, 1, 25, 5],
    ["g6-standard-1", 2, 1, 50, 12],
    ["g6-standard-2", 4, 2, 80, 24],
    ["g6-standard-4", 8, 4, 160, 48],
    ["g6-standard-6", 16, 6, 320, 96],
  ] as const
).map(([id, memoryGb, vcpus, diskGb, monthly]) => ({
  id,
  label: `${memoryGb === 1 ? "Nanode" : "Linode"} ${memoryGb}GB`,
  memory: memoryGb * 1024,
  disk: diskGb * 1024,
  vcpus,
  price: priceOf(monthly),
  region_prices: [
    { id: "id-cgk", ...priceOf(monthly * 1.2) },
    { id: "br-gru", ...priceOf(monthly * 1.4) },
  ],
}));

export const region = z.string().refine((id) => REGIONS.some((known) => known.id === id), "region is not valid");

export function specsOf(type: string): Instance["specs"] {
  const plan = TYPES.find(({ id }) => id === type);
  if (!plan) throw invalid("type", "A valid plan type by that ID was not found");
  return { disk: plan.disk, memory: plan.memory, vcpus: plan.vcpus };
}

export const IMAGES: Image[] = [
  { name: "linode/debian12", description: "Debian 12", suite: "bookworm" },
  { name: "linode/debian13", description: "Debian 13", suite: "trixie" },
  { name: "linode/ubuntu24.04", description: "Ubuntu 24.04 LTS" },
];

export function catalogRoutes(): Routes {
  return {
    "GET /regions": (call) => list(call, REGIONS),
    "GET /regions/*": (_, id) => ({ body: found(REGIONS.find((known) => known.id === id)) }),
    "GET /linode/types": (call) => list(call, TYPES),
    "GET /linode/types/*": (_, id) => ({ body: found(TYPES.find((type) => type.id === id)) }),
  };
}
