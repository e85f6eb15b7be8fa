import { isIP } from "node:net";
import { serialQueue } from "../../core/lock";
import { run } from "../../core/process";
import type { InboundRule } from "../clouds/world";
import { GUEST_RANGE, GUEST_RANGE_V6, ipv6Of } from "./addresses";

type Family = "ip" | "ip6";

interface Policy {
  rules?: InboundRule[];
  blockedPorts: number[];
}

/** The clouds' firewalls. They are kept in the hub, which all traffic to a guest crosses and no guest can change. */
export class Firewall {
  private policies = new Map<string, Policy>();
  private readonly inTurn = serialQueue();

  async start(): Promise<this> {
    await load(this.policies);
    return this;
  }

  setRules(address: string, rules: InboundRule[] | undefined): Promise<void> {
    return this.change(address, (policy) => ({ ...policy, rules }));
  }

  blockPort(address: string, port: number, blocked: boolean): Promise<void> {
    return this.change(address, (policy) => {
      const others = policy.blockedPorts.filter((other) => other !== port);
      return { ...policy, blockedPorts: blocked ? [...others, port] : others };
    });
  }

  forget(address: string): Promise<void> {
    return this.change(address, () => ({ blockedPorts: [] }));
  }

  private change(address: string, edit: (policy: Policy) => Policy): Promise<void> {
    return this.inTurn(async () => {
      const next = new Map(this.policies).set(address, edit(this.policies.get(address) ?? { blockedPorts: [] }));
      await load(next);
      this.policies = next;
    });
  }
}

/** One transaction. The postrouting hook sees both what the hub forwards and what it sends itself. */
async function load(policies: Map<string, Policy>): Promise<void> {
  const to = (lines: (policy: Policy, family: Family) => string[]): string[] =>
    [...policies].flatMap(([address, policy]) => [
      ...lines(policy, "ip").map((line) => `ip daddr ${address} ${line}`),
      ...lines(policy, "ip6").map((line) => `ip6 daddr ${ipv6Of(address)} ${line}`),
    ]);
  const script = [
    "add table inet lab",
    "flush table inet lab",
    "table inet lab {",
    "chain inbound {",
    "type filter hook postrouting priority 0; policy accept;",
    `ip daddr ${GUEST_RANGE} oifname lo drop`,
    `ip6 daddr ${GUEST_RANGE_V6} oifname lo drop`,
    ...to(({ blockedPorts }) => blockedPorts.map((port) => `meta l4proto { tcp, udp } th dport ${port} drop`)),
    "ct state established,related accept",
    "icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept",
    ...to(({ rules }, family) => (rules ? [...rules.flatMap((rule) => allowances(rule, family)), "drop"] : [])),
    "}",
    "}\n",
  ];
  await run(["nft", "--file", "-"], { input: script.join("\n") });
}

function allowances({ protocol, ports, sources }: InboundRule, family: Family): string[] {
  const matches =
    ports && protocol !== "icmp"
      ? ports.map(([from, to]) => `${protocol} dport ${from === to ? from : `${from}-${to}`}`)
      : [`meta l4proto ${protocol === "icmp" ? "{ icmp, icmpv6 }" : protocol}`];
  return sources
    .filter((source) => isIP(source.replace(/\/\d{1,3}$/, "")) === (family === "ip" ? 4 : 6))
    .flatMap((source) => matches.map((match) => `${family} saddr ${source} ${match} accept`));
}
