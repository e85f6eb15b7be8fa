import { z } from "zod";
import { isCidr, portRange } from "../machines";
import type { InboundRule } from "../world";

const blocks = z.array(z.string().refine(isCidr, "must be in CIDR form")).max(100).default([]);

const rule = z
  .object({
    direction: z.enum(["in", "out"]),
    protocol: z.enum(["tcp", "udp", "icmp"]),
    port: z
      .string()
      .refine((text) => text === "any" || portRange(text), "must be one port or one range")
      .nullable()
      .default(null),
    source_ips: blocks,
    destination_ips: blocks,
    description: z.string().max(255).nullable().default(null),
  })
  .refine(({ protocol, port }) => (protocol === "icmp") === (port === null), "tcp and udp need a port; icmp takes none")
  .refine(
    (given) => (given.direction === "in" ? given.source_ips : given.destination_ips).length > 0,
    "needs source_ips to let traffic in, or destination_ips to let it out",
  );

export const rules = z.array(rule).max(50);

export type Rule = z.infer<typeof rule>;

export function inboundRuleOf({ protocol, port, source_ips }: Rule): InboundRule {
  const range = portRange(port ?? "any");
  return { protocol, ...(range && { ports: [range] }), sources: source_ips };
}
