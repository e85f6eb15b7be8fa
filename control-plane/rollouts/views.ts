import { z } from "zod";
import { advice } from "../fleet/api-terms";
import { DEFAULT_WATCH_SECONDS, DEFAULT_WAVE_SIZE, MAX_TENANTS } from "../../tenants/rollout/limits";
import { MAX_WATCH_SECONDS, MAX_WAVE_SIZE } from "../../tenants/rollout/limits";
import { ROLLOUT_ACTIONS, ROLLOUT_OUTCOMES, ROLLOUT_STATES } from "../../tenants/rollout/types";
import { ROTATABLE, SECRET_CHOICES } from "../../tenants/rotation/names";

const time = z.iso.datetime();
const secrets = z.array(z.enum(ROTATABLE)).optional();

/** What the row of a tenant that is held out of rollouts holds. */
export const hold = z.object({ reason: z.string(), by: z.string(), at: time, until: time.nullable() });

export const holdRequest = z.strictObject({
  reason: z.string(),
  until: z
    .union([z.iso.datetime({ offset: true }), z.iso.date()], "must be a date or a time, such as 2040-01-31T18:00:00Z")
    .nullish()
    .describe("When it ends by itself"),
});

const name = z.string().regex(/^[a-z0-9-]{1,63}$/, "must have only lower-case letters, digits and hyphens");

export const rolloutRequest = z.strictObject({
  select: z
    .strictObject({
      tier: name.optional(),
      slugs: z.array(name).min(1).max(MAX_TENANTS).optional().describe("The first that is healthy is the canary"),
      all: z.boolean().optional(),
    })
    .describe("One of the three"),
  patch: z.record(z.string(), z.unknown()).optional().describe("A JSON merge patch. An empty one runs each tenant"),
  action: z.enum(ROLLOUT_ACTIONS).optional().describe("The default is up"),
  secrets: z.array(z.enum(SECRET_CHOICES)).optional().describe("What the action rotate replaces"),
  waveSize: z.int().min(1).max(MAX_WAVE_SIZE).optional().describe(`The default is ${DEFAULT_WAVE_SIZE}`),
  watchSeconds: z
    .number()
    .min(0)
    .max(MAX_WATCH_SECONDS)
    .optional()
    .describe(`The default is ${DEFAULT_WATCH_SECONDS}, and 0 in a dry run`),
});

export const rolloutSummary = z.object({
  id: z.string(),
  state: z.enum(ROLLOUT_STATES),
  action: z.enum(ROLLOUT_ACTIONS),
  secrets: secrets.describe("What a rotation replaces"),
  reverting: z.boolean().describe("Whether it is taking its change back, or has"),
  keys: z.array(z.string()).describe("Those that its patch sets. With none, there is nothing to revert"),
  waveSize: z.int(),
  watchSeconds: z.number(),
  actor: z.string(),
  error: advice.nullable().describe("Why it stopped, or which tenants a revert or a rotation had to leave"),
  counts: z.record(z.string(), z.int()).describe("Of its tenants, by outcome"),
  createdAt: time,
  updatedAt: time,
});

export const rolloutTenant = z.object({
  slug: z.string(),
  wave: z.int().nullable().describe("0 is the canary"),
  outcome: z.enum(ROLLOUT_OUTCOMES),
  message: advice.nullable(),
  changes: z.array(z.string()).describe("Each key that changes, with its secrets masked"),
  oldSecrets: secrets.describe("Those that a rotation is to replace, and that may still be in force"),
  givenSecrets: secrets.describe("Those that a rotation leaves, since the spec gives them"),
  vpn: z
    .array(z.object({ server: z.string(), publicKey: z.string(), peers: z.array(z.string()) }))
    .optional()
    .describe("The VPN's new key, which these peers must be given"),
});

export const rollout = rolloutSummary.extend({ tenants: z.array(rolloutTenant) });
export const rolloutPreview = z.object({ tenants: z.array(rolloutTenant) });
export const rolloutPage = z.object({ rollouts: z.array(rolloutSummary), next: z.string().nullable() });

export type Hold = z.infer<typeof hold>;
export type RolloutRequest = z.infer<typeof rolloutRequest>;
export type RolloutSummary = z.infer<typeof rolloutSummary>;
export type Rollout = z.infer<typeof rollout>;
export type RolloutPreview = z.infer<typeof rolloutPreview>;
export type RolloutPage = z.infer<typeof rolloutPage>;
