import { z } from "zod";
import { isCidr, portRange } from "../machines";
import type { InboundRule } from "../world";
import { sized } from "./conventions";

const rangesOf = (ports: string): [number, number][] =>
  ports
    .split(",")
    .map(portRange)
    .filter((range) => range !== undefined);

const addresses = (family: 4 | 6): z.ZodType<string[] | undefined> =>
  z
    .array(z.string().refine((text) => isCidr(text, family), `Must be an IPv${family} network in CIDR form`))
    .min(1, "Must not be empty")
    .optional();

const verdict = z.enum(["ACCEPT", "DROP"]);

const rule = z
  .object({
    label: sized(3, 32).nullish(),
    description: z.string().max(100).nullish(),
    action: verdict,
    protocol: z.enum(["TCP", "UDP", "ICMP"]),
    ports: z
      .string()
      .refine((text) => text.split(",").every(portRange), "Must be ports or ranges from 1 to 65535")
      .refine((text) => text.split(/[,-]/).length <= 15, "Must have at most 15 pieces; a range counts as two")
      .optional(),
    addresses: z.object({ ipv4: addresses(4), ipv6: addresses(6) }).refine(({ ipv4 = [], ipv6 = [] }) => {
      const count = ipv4.length + ipv6.length;
      return count >= 1 && count <= 255;
    }, "Must have 1-255 addresses"),
  })
  .refine(({ protocol, ports }) => protocol !== "ICMP" || ports === undefined, "Ports are not allowed for ICMP");

const listOf = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> =>
  z
    .array(item)
    .nullish()
    .transform((all) => all ?? []);

export const ruleSet = z
  .object({
    inbound_policy: verdict,
    // What goes out is remembered, and not filtered.
    outbound_policy: verdict,
    inbound: listOf(
      rule.refine(({ action }) => action === "ACCEPT", "The lab drops packets by the inbound policy alone"),
    ),
    outbound: listOf(rule),
  })
  .refine(({ inbound, outbound }) => inbound.length + outbound.length <= 25, "Too many rules; the maximum is 25");

export type RuleSet = z.infer<typeof ruleSet>;

export function allowedBy(rules: RuleSet): InboundRule[] | undefined {
  if (rules.inbound_policy === "ACCEPT") return undefined;
  return rules.inbound.map(({ protocol, ports, addresses: { ipv4 = [], ipv6 = [] } }) => ({
    protocol: protocol.toLowerCase() as InboundRule["protocol"],
    ...(ports && { ports: rangesOf(ports) }),
    sources: [...ipv4, ...ipv6],
  }));
}
