import { z } from "zod";
import { unlessMissing } from "../../../../clouds/http";
import type { Firewall } from "../../../clouds/linode/account";
import { onChangeOf, resourceType } from "../../protocol/types";
import { plain, type Props } from "../../protocol/values";
import { changedIn } from "../client";
import { api } from "./api";

const verdict = z.enum(["ACCEPT", "DROP"]);
const rules = z
  .array(
    z.strictObject({
      label: z.string().min(3).max(32),
      description: z.string().optional(),
      action: verdict,
      protocol: z.enum(["TCP", "UDP", "ICMP", "IPENCAP"]),
      ports: z.string().min(1).optional(),
      ipv4s: z.array(z.cidrv4()).min(1).optional(),
      ipv6s: z.array(z.cidrv6()).min(1).optional(),
    }),
  )
  .optional();

const firewallInputs = z.strictObject({
  label: z.string().min(3).max(32),
  inboundPolicy: verdict,
  outboundPolicy: verdict,
  inbounds: rules,
  outbounds: rules,
  tags: z.array(z.string()).optional(),
  disabled: z.boolean().optional(),
});

function ruleSetOf({ inboundPolicy, outboundPolicy, inbounds, outbounds }: z.infer<typeof firewallInputs>): object {
  const forApi = (given: z.infer<typeof rules> = []): object[] =>
    given.map(({ ipv4s, ipv6s, ...rule }) => ({ ...rule, addresses: { ipv4: ipv4s, ipv6: ipv6s } }));
  return {
    inbound_policy: inboundPolicy,
    outbound_policy: outboundPolicy,
    inbound: forApi(inbounds),
    outbound: forApi(outbounds),
  };
}

/** The API's times name no zone, and the original stores them as RFC 3339. */
const inUtc = (time: string): string => `${time}Z`;

function firewallOutputs({ label, tags, status, created, updated, entities, rules }: Firewall): Props {
  const fromApi = (given: Firewall["rules"]["inbound"]): Props[] =>
    given.map(({ addresses, ...rule }) => plain({ ...rule, ipv4s: addresses.ipv4, ipv6s: addresses.ipv6 }));
  return {
    label,
    tags,
    status,
    disabled: status === "disabled",
    created: inUtc(created),
    updated: inUtc(updated),
    linodes: entities.map(({ id }) => id),
    inboundPolicy: rules.inbound_policy,
    outboundPolicy: rules.outbound_policy,
    inbounds: fromApi(rules.inbound),
    outbounds: fromApi(rules.outbound),
  };
}

export const firewall = resourceType({
  inputs: firewallInputs,
  implied: { tags: [], disabled: false, inbounds: [], outbounds: [] },
  readBack: Object.keys(firewallInputs.shape),
  replaces: onChangeOf(),
  computed: ["status", "created", "updated", "linodes"],
  recomputed: () => ["updated"],
  async create(inputs, context) {
    const body = { label: inputs.label, tags: inputs.tags, rules: ruleSetOf(inputs) };
    const made = await api(context)<Firewall>("POST", "/networking/firewalls", body);
    return { id: String(made.id), outputs: firewallOutputs(made) };
  },
  async update(id, inputs, state, context) {
    const [call, path] = [api(context), `/networking/firewalls/${id}`];
    const { label, tags, disabled, ...rules } = changedIn(inputs, state);
    const status = disabled === undefined ? undefined : disabled ? "disabled" : "enabled";
    if (label || tags || status) await call("PUT", path, { label, tags, status });
    if (Object.keys(rules).length > 0) await call("PUT", `${path}/rules`, ruleSetOf(inputs));
    // The original reads nothing back here but the time.
    return { ...inputs, updated: inUtc((await call<Firewall>("GET", path)).updated) };
  },
  async read(id, _, context) {
    const now = await api(context)<Firewall>("GET", `/networking/firewalls/${id}`).catch(unlessMissing);
    return now && firewallOutputs(now);
  },
  async remove(id, _, context) {
    await api(context)("DELETE", `/networking/firewalls/${id}`);
  },
});
