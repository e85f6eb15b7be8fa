import { z } from "zod";
import { CLOUD_NAMES } from "../../spec/clouds";
import { cost } from "../views";

const place = z.string().min(1).max(200).optional();

export const destination = z.strictObject({
  cloud: z.enum(CLOUD_NAMES).optional().describe("At another cloud, what is left out takes that cloud's default"),
  region: place,
  plan: place,
  image: place,
  partial: z.boolean().optional().describe("Goes on though the app has data that a move does not carry"),
  servers: z.array(z.string()).min(1).optional().describe("Their labels. Default: all that hiveforge created"),
});

export const moveRequest = destination.extend({
  force: z.boolean().optional().describe("Deletes the old server though a name still points at it, or a probe fails"),
});

const placement = z.object({ cloud: z.string(), region: place, plan: place, image: place });

export const movePreview = z.object({
  servers: z.array(z.object({ label: z.string(), from: placement, to: placement, dataBytes: z.number().optional() })),
  cost: z.object({ before: cost, after: cost }).describe("Of the servers that move. Both are billed during the move"),
});

export type Destination = z.infer<typeof destination>;
