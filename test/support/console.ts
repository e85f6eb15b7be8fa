import { expect } from "vitest";
import type { CloudSettings } from "../../lab/clouds";
import type { CloudName } from "../../spec/types";

/** Another token of the same Linode account, with these scopes alone. `*` is all of them, as the console has. */
export const withScopes = (token: string, scopes: readonly string[]) => `${token}.${scopes.join("+")}`;

/** Calls a cloud's API as its console does, with every right. */
export function consoleOf(cloud: CloudName, env: CloudSettings) {
  const [base, token] = {
    linode: [`${env.LINODE_URL}/v4`, withScopes(env.LINODE_TOKEN, ["*"])],
    hetzner: [env.HCLOUD_ENDPOINT, env.HCLOUD_TOKEN],
  }[cloud];
  return async (method: string, path: string, body?: object) => {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(base + path, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    expect(response.ok, `${method} ${path}: ${text}`).toBe(true);
    return JSON.parse(text || "{}");
  };
}

type Call = ReturnType<typeof consoleOf>;

/** What an operator can do to the one server of an account, and how that looks afterwards. */
interface Operator {
  setEverything(call: Call): Promise<void>;
  /** `theirs` must stay as it is. `tiers` is our own mark, on each thing that has it. */
  look(call: Call): Promise<{ theirs: object; tiers: string[]; plan: string }>;
}

const linode: Operator = {
  async setEverything(call) {
    const [{ id, tags }] = (await call("GET", "/linode/instances")).data;
    const path = `/linode/instances/${id}`;
    await call("PUT", path, {
      ...{ label: "their-server", tags: [...tags, "Billing"], group: "theirs", watchdog_enabled: false },
      ...{ alerts: { cpu: 55 }, maintenance_policy: "linode/power_off_on" },
    });
    await call("POST", `${path}/backups/enable`);
    for (const isPublic of [false, true]) await call("POST", `${path}/ips`, { type: "ipv4", public: isPublic });
    await call("POST", "/placement/groups/7/assign", { linodes: [id] });
    const [config] = (await call("GET", `${path}/configs`)).data;
    await call("PUT", `${path}/configs/${config.id}`, {
      kernel: "linode/latest-64bit",
      devices: { ...config.devices, sdc: { volume_id: 9 } },
      interfaces: [{ purpose: "public" }, { purpose: "vlan", label: "backend", ipam_address: "10.0.0.1/24" }],
    });

    const [firewall] = (await call("GET", "/networking/firewalls")).data;
    const outbound = [
      { label: "web", action: "ACCEPT", protocol: "TCP", ports: "443", addresses: { ipv4: ["0.0.0.0/0"] } },
    ];
    await call("PUT", `/networking/firewalls/${firewall.id}`, {
      label: "their-wall",
      tags: [...firewall.tags, "Billing"],
    });
    await call("PUT", `/networking/firewalls/${firewall.id}/rules`, {
      ...firewall.rules,
      outbound_policy: "DROP",
      outbound,
    });
  },

  async look(call) {
    const [{ type, specs, updated, ...instance }] = (await call("GET", "/linode/instances")).data;
    const [{ label, tags, rules }] = (await call("GET", "/networking/firewalls")).data;
    const [config] = (await call("GET", `/linode/instances/${instance.id}/configs`)).data;
    const isTier = (tag: string) => tag.startsWith("tier-");
    const others = (all: string[]) => all.filter((tag) => !isTier(tag)).sort();
    const theirs = {
      instance: { ...instance, tags: others(instance.tags) },
      disks: (await call("GET", `/linode/instances/${instance.id}/disks`)).data,
      config,
      firewall: { label, tags: others(tags), policy: rules.outbound_policy, outbound: rules.outbound },
    };
    return {
      // A client may send what is not set as null or as "", or leave it out.
      theirs: JSON.parse(JSON.stringify(theirs, (_, value) => (value === null || value === "" ? undefined : value))),
      tiers: [...instance.tags, ...tags].filter(isTier).map((tag) => tag.slice("tier-".length)),
      plan: type,
    };
  },
};

const hetzner: Operator = {
  async setEverything(call) {
    for (const collection of ["servers", "firewalls", "ssh_keys"]) {
      const [{ id, labels }] = (await call("GET", `/${collection}`))[collection];
      await call("PUT", `/${collection}/${id}`, { name: "theirs", labels: { ...labels, billing: "sales" } });
    }
    const [{ id }] = (await call("GET", "/servers")).servers;
    await call("POST", `/servers/${id}/actions/enable_backup`);
    await call("POST", `/servers/${id}/actions/change_protection`, { delete: true, rebuild: true });
    await call("POST", `/servers/${id}/actions/add_to_placement_group`, { placement_group: 7 });
    await call("POST", `/servers/${id}/actions/attach_to_network`, { network: 8 });

    const [ours] = (await call("GET", "/firewalls")).firewalls;
    const outbound = { direction: "out", protocol: "tcp", port: "443", destination_ips: ["0.0.0.0/0"] };
    await call("POST", `/firewalls/${ours.id}/actions/set_rules`, { rules: [...ours.rules, outbound] });
    const rules = [{ direction: "in", protocol: "tcp", port: "9100", source_ips: ["192.0.2.0/24"] }];
    const { firewall } = await call("POST", "/firewalls", { name: "monitoring", rules });
    await call("POST", `/firewalls/${firewall.id}/actions/apply_to_resources`, {
      apply_to: [{ type: "server", server: { id } }],
    });
  },

  async look(call) {
    const [{ server_type, ...server }] = (await call("GET", "/servers")).servers;
    const [{ rules, ...firewall }, extra] = (await call("GET", "/firewalls")).firewalls;
    const [key] = (await call("GET", "/ssh_keys")).ssh_keys;
    const marked = [server, firewall, key];
    return {
      theirs: {
        marked: marked.map((each) => ({ ...each, labels: { ...each.labels, tier: undefined } })),
        outbound: rules.filter(({ direction }: { direction: string }) => direction === "out"),
        extra,
      },
      tiers: marked.map(({ labels }) => labels.tier),
      plan: server_type.name,
    };
  },
};

export const OPERATORS: Record<CloudName, Operator> = { linode, hetzner };
