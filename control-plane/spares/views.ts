import { z } from "zod";

export const SPARE_STATES = ["building", "ready", "old", "taken", "broken", "deleting"] as const;

const monthlyCost = z
  .object({ totals: z.array(z.object({ amount: z.number(), currency: z.string() })), complete: z.boolean() })
  .describe("At the prices that were listed when each was built; one total for each currency");

export const spareList = z.object({
  spares: z.array(
    z.object({
      name: z.string(),
      pool: z.string().nullable(),
      state: z.enum(SPARE_STATES).describe("A new tenant takes one that is `ready` or `old`"),
      createdAt: z.iso.datetime().nullable(),
      servers: z.array(
        z.object({
          label: z.string(),
          role: z.string(),
          cloud: z.string(),
          region: z.string().optional(),
          plan: z.string().optional(),
          providerId: z.string().optional(),
          address: z.string().optional(),
        }),
      ),
      monthlyCost,
    }),
  ),
  monthlyCost,
});

export const spareTotals = z.object({ count: z.int(), monthlyCost });
