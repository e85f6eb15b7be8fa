/** Stands in for the `hcloud` provider. */
import { z } from "zod";
import { unlessMissing } from "../../../../clouds/http";
import type { Firewall, SshKey } from "../../../clouds/hetzner/project";
import { serveProvider } from "../../protocol/provider";
import { onChangeOf, resourceType } from "../../protocol/types";
import { plain, type Props } from "../../protocol/values";
import { likeFramework, likeSdkV2 } from "../bridge";
import { changedIn } from "../client";
import { act, api, autonaming, named } from "./api";
import { server } from "./server";

const rule = z.strictObject({
  direction: z.enum(["in", "out"]),
  protocol: z.enum(["tcp", "udp", "icmp", "gre", "esp"]),
  port: z.string().optional(),
  sourceIps: z.array(z.string()).optional(),
  destinationIps: z.array(z.string()).optional(),
  description: z.string().optional(),
});

const rulesForApi = (rules: z.infer<typeof rule>[] = []): object[] =>
  rules.map(({ sourceIps, destinationIps, ...rest }) => ({
    ...rest,
    source_ips: sourceIps,
    destination_ips: destinationIps,
  }));

interface FirewallReply {
  firewall: Firewall & { applied_to: object[] };
}

function firewallOutputs({ name, labels, rules }: Firewall): Props {
  const unlessEmpty = (blocks: string[]): string[] | undefined => (blocks.length > 0 ? blocks : undefined);
  const fromApi = ({ source_ips, destination_ips, ...rest }: Firewall["rules"][number]): Props =>
    plain({ ...rest, sourceIps: unlessEmpty(source_ips), destinationIps: unlessEmpty(destination_ips) });
  return { name, labels, rules: rules.map(fromApi) };
}

const firewall = resourceType({
  ...autonaming,
  inputs: z.strictObject({ ...named, rules: z.array(rule).optional() }),
  implied: { labels: {} },
  readBack: ["name", "labels", "rules"],
  replaces: onChangeOf(),
  computed: [],
  async create({ name, labels, rules }, context) {
    const made = await api(context)<FirewallReply>("POST", "/firewalls", { name, labels, rules: rulesForApi(rules) });
    return { id: String(made.firewall.id), outputs: {} };
  },
  async update(id, inputs, state, context) {
    const call = api(context);
    const { name, labels, rules } = changedIn(inputs, state);
    if (name || labels) await call("PUT", `/firewalls/${id}`, { name, labels });
    if (rules) await act(call, `/firewalls/${id}/actions/set_rules`, { rules: rulesForApi(rules) });
    return firewallOutputs((await call<FirewallReply>("GET", `/firewalls/${id}`)).firewall);
  },
  async read(id, _, context) {
    const now = (await api(context)<FirewallReply>("GET", `/firewalls/${id}`).catch(unlessMissing))?.firewall;
    return now && firewallOutputs(now);
  },
  async remove(id, _, context) {
    const call = api(context);
    const users = (await call<FirewallReply>("GET", `/firewalls/${id}`)).firewall.applied_to;
    if (users.length > 0) await act(call, `/firewalls/${id}/actions/remove_from_resources`, { remove_from: users });
    await call("DELETE", `/firewalls/${id}`).catch(unlessMissing);
  },
});

const sshKey = resourceType({
  ...autonaming,
  inputs: z.strictObject({ ...named, publicKey: z.string() }),
  implied: { labels: {} },
  readBack: ["name", "labels"],
  replaces: onChangeOf("publicKey"),
  computed: ["fingerprint"],
  async create({ name, labels, publicKey }, context) {
    const made = await api(context)<{ ssh_key: SshKey }>("POST", "/ssh_keys", { name, labels, public_key: publicKey });
    return { id: String(made.ssh_key.id), outputs: { fingerprint: made.ssh_key.fingerprint } };
  },
  async update(id, { name, labels = {} }, _, context) {
    await api(context)("PUT", `/ssh_keys/${id}`, { name, labels });
    return {};
  },
  async read(id, _, context) {
    const now = (await api(context)<{ ssh_key: SshKey }>("GET", `/ssh_keys/${id}`).catch(unlessMissing))?.ssh_key;
    return now && { name: now.name, labels: now.labels, fingerprint: now.fingerprint };
  },
  async remove(id, _, context) {
    await api(context)("DELETE", `/ssh_keys/${id}`).catch(unlessMissing);
  },
});

serveProvider({
  configure: (config) => api({ config }),
  resources: {
    "hcloud:index/server:Server": likeSdkV2("hcloud", server),
    "hcloud:index/firewall:Firewall": likeSdkV2("hcloud", firewall),
    "hcloud:index/sshKey:SshKey": likeFramework(sshKey),
  },
});
