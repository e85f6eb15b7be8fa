import { z } from "zod";

const time = z.iso.datetime();

/** What the row of a tenant that is held out of rollouts holds. */
export const hold = z.object({ reason: z.string(), by: z.string(), at: time, until: time.nullable() });

export const rolloutRequest = z.strictObject({
  select: z.strictObject({
    tier: z.string().optional(),
    slugs: z.array(z.string()).optional(),
    all: z.boolean().optional(),
  }),
  patch: z.record(z.string(), z.unknown()).optional(),
  action: z.enum(["up", "repair", "reboot"]).optional(),
  waveSize: z.int().optional(),
  watchSeconds: z.number().optional(),
});

export const rolloutSummary = z.object({
  id: z.string(),
  state: z.enum(["running", "stopped", "done", "cancelled", "reverted"]),
  action: z.enum(["up", "repair", "reboot"]),
  actor: z.string(),
  error: z.string().nullable().describe("Why it stopped"),
  counts: z.record(z.string(), z.int()).describe("Of its tenants, by outcome"),
  createdAt: time,
  updatedAt: time,
});

export const rolloutTenant = z.object({
  slug: z.string(),
  wave: z.int().nullable().describe("0 is the canary"),
  outcome: z.enum(["pending", "running", "watching", "ok", "failed", "skipped", "reverted"]),
  message: z.string().nullable(),
  changes: z.array(z.string()).describe("Each key that changes, with its secrets masked"),
});

export const rollout = rolloutSummary.extend({ tenants: z.array(rolloutTenant) });
export const rolloutPreview = z.object({ tenants: z.array(rolloutTenant) });
export const rolloutPage = z.object({ rollouts: z.array(rolloutSummary), next: z.string().nullable() });

export type Hold = z.infer<typeof hold>;
export type RolloutRequest = z.infer<typeof rolloutRequest>;
export type Rollout = z.infer<typeof rollout>;
export type RolloutPreview = z.infer<typeof rolloutPreview>;
export type RolloutPage = z.infer<typeof rolloutPage>;
