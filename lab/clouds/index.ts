import { randomBytes } from "node:crypto";
import { listen } from "./api";
import { cloudflareApi } from "./cloudflare";
import type { Faults } from "./faults";
import { hetznerApi } from "./hetzner";
import { linodeApi } from "./linode";
import { oneAtATime } from "./machines";
import type { Machines, NameService } from "./world";

export interface CloudsOptions {
  /** The IPv4 address to listen on. */
  host: string;
  machines: Machines;
  names: NameService;
  faults: Faults;
}

export type CloudSettings = Record<
  | "LINODE_URL"
  | "LINODE_TOKEN"
  | "LINODE_EVENT_POLL_MS"
  | "CLOUDFLARE_BASE_URL"
  | "CLOUDFLARE_API_TOKEN"
  | "HCLOUD_ENDPOINT"
  | "HCLOUD_TOKEN"
  | "HIVEFORGE_LAB_WILDCARD_TOKEN",
  string
>;

export interface Clouds {
  /** What points a client at the stand-ins. */
  env: CloudSettings;
  /** Stops listening. The machines are left to their owner. */
  close(): Promise<void>;
}

const tokenOf = (length: number): string => randomBytes(length / 2).toString("hex");

/** Starts stand-ins for the Linode, Cloudflare and Hetzner APIs, each with one empty account. */
export async function startClouds({ host, machines, names, faults }: CloudsOptions): Promise<Clouds> {
  const tokens = {
    LINODE_TOKEN: tokenOf(64),
    CLOUDFLARE_API_TOKEN: tokenOf(40),
    HIVEFORGE_LAB_WILDCARD_TOKEN: tokenOf(40),
    HCLOUD_TOKEN: tokenOf(64),
  };
  const guests = oneAtATime(machines);
  const [linode, cloudflare, hetzner] = await Promise.all([
    listen(linodeApi(tokens.LINODE_TOKEN, guests), host, faults),
    listen(cloudflareApi([tokens.CLOUDFLARE_API_TOKEN, tokens.HIVEFORGE_LAB_WILDCARD_TOKEN], names), host, faults),
    listen(hetznerApi(tokens.HCLOUD_TOKEN, guests), host, faults),
  ]);
  return {
    env: {
      ...tokens,
      LINODE_URL: linode.url,
      // The official plugin would wait four seconds before each look.
      LINODE_EVENT_POLL_MS: "200",
      CLOUDFLARE_BASE_URL: `${cloudflare.url}/client/v4`,
      HCLOUD_ENDPOINT: `${hetzner.url}/v1`,
    },
    async close() {
      await Promise.all([linode.close(), cloudflare.close(), hetzner.close()]);
    },
  };
}
