import { type Sites, lookAt, lookBefore } from "../../tenants/rollout/watch";

export interface Look {
  slug: string;
  sites: Sites;
  /** Whether the tenant has yet to be changed. */
  isBefore: boolean;
}

export type Sight = Omit<Look, "sites"> & { problem: string | null };

export const ROLLOUT_PERFORMERS = {
  /** One look at a wave's sites. It is short, so that a long watch keeps no worker's process. */
  "rollout-look": (looks: Look[]): Promise<Sight[]> =>
    Promise.all(
      looks.map(async ({ sites, ...look }) => ({
        ...look,
        problem: await (look.isBefore ? lookBefore : lookAt)(sites),
      })),
    ),
};
