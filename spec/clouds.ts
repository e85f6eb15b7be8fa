export const PLACEMENT_KEYS = ["region", "plan", "image"] as const;
export type PlacementKey = (typeof PLACEMENT_KEYS)[number];

interface CloudFacts extends Record<PlacementKey, string> {
  /** Only where it is under 16 KB. */
  maxUserDataBytes?: number;
}

const FACTS = {
  // Linode's limit of 16 KB applies after base64.
  linode: { region: "us-east", plan: "g6-standard-2", image: "linode/debian13", maxUserDataBytes: 12_288 },
  hetzner: { region: "fsn1", plan: "cx23", image: "debian-13" },
};

export type CloudName = keyof typeof FACTS;

/** The clouds that a spec can name. The region, plan and image are the defaults of a new server: see defaults.ts. */
export const CLOUD_FACTS: Record<CloudName, CloudFacts> = FACTS;
export const CLOUD_NAMES = Object.keys(FACTS) as CloudName[];
