import { z } from "zod";

const time = z.iso.datetime();

export const HEALTH_STATES = ["up", "down", "unknown"] as const;

/** What a tenant's row holds of its health. */
export const health = z.object({
  state: z.enum(HEALTH_STATES).describe("Of its site, as fetched from outside"),
  since: time,
  detail: z.string().nullable().describe("Why it is down or unknown"),
  problems: z.array(z.object({ kind: z.string(), message: z.string() })).describe("Such as a full disk, or drift"),
});

export const healthDetails = z.object({
  health: health.nullable(),
  fetchedAt: time.nullable(),
  certificateExpiresAt: time.nullable(),
  lastCheck: z.object({ at: time, ok: z.boolean(), findings: z.array(z.string()) }).nullable(),
  history: z
    .array(z.object({ at: time, state: z.enum(HEALTH_STATES), detail: z.string().nullable() }))
    .describe("Its last 100 changes, newest first"),
});

export type Health = z.infer<typeof health>;
export type HealthDetails = z.infer<typeof healthDetails>;
