import { type ScalarTag, stringify } from "yaml";
import { escapeInJson, isMapping } from "../../core/data";
import { quote } from "../../host/quote";
import type { Role } from "../../spec/roles";
import { OPS_USER } from "../../ssh/logins";

export interface InventoryServer {
  slug: string;
  tenantName: string;
  label: string;
  role: Role;
  host: string;
  port: number;
  /** The file that pins its host key, under the name that `aliasOf` gives. */
  knownHosts: string;
}

/** How Ansible's JSON marks text that is not a template. */
interface Unsafe {
  __ansible_unsafe: string;
}

type Hosts = Record<string, Record<string, string | number | boolean | Unsafe>>;

/** In the layout of Ansible's `yaml` inventory plugin, which reads it as JSON too. */
export interface AnsibleInventory {
  all: { hosts: Hosts; children: Record<string, { hosts: Hosts }> };
}

export const aliasOf = ({ slug, label }: Pick<InventoryServer, "slug" | "label">): string => `${label}.${slug}`;

/** Every Jinja delimiter starts with a brace. */
function literal(text: string): string | Unsafe {
  return text.includes("{") ? { __ansible_unsafe: text } : text;
}

function variablesOf(server: InventoryServer): Hosts[string] {
  const settings = [
    // ssh splits this setting at spaces, and expands `%` in it.
    `UserKnownHostsFile=${JSON.stringify(server.knownHosts).replaceAll("%", "%%")}`,
    "GlobalKnownHostsFile=none",
    `HostKeyAlias=${aliasOf(server)}`,
    "StrictHostKeyChecking=yes",
    "UpdateHostKeys=no",
  ];
  return {
    ansible_host: literal(server.host),
    ansible_port: server.port,
    ansible_user: OPS_USER,
    ansible_python_interpreter: "/usr/bin/python3",
    // ssh takes the first value of an option, which could otherwise be an ansible.cfg's that turns the check off.
    ansible_ssh_host_key_checking: true,
    ansible_ssh_common_args: literal(settings.map((setting) => `-o ${quote(setting)}`).join(" ")),
    hiveforge_tenant: server.slug,
    hiveforge_tenant_name: literal(server.tenantName),
    hiveforge_label: server.label,
    hiveforge_role: server.role,
  };
}

export function inventoryOf(servers: readonly InventoryServer[]): AnsibleInventory {
  const all: AnsibleInventory["all"] = { hosts: {}, children: {} };
  for (const server of servers) {
    all.hosts[aliasOf(server)] = variablesOf(server);
    for (const group of [`tenant_${server.slug}`, `role_${server.role}`]) {
      (all.children[group.replaceAll("-", "_")] ??= { hosts: {} }).hosts[aliasOf(server)] = {};
    }
  }
  return { all };
}

/** YAML 1.1 takes these for line breaks, or refuses them. */
const NOT_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

const UNSAFE_TAG: ScalarTag = {
  tag: "!unsafe",
  identify: (value) => isMapping(value) && "__ansible_unsafe" in value,
  resolve: (text) => ({ __ansible_unsafe: text }),
  stringify: ({ value }) => escapeInJson(JSON.stringify((value as Unsafe).__ansible_unsafe), NOT_IN_YAML),
};

export function inventoryYaml(inventory: AnsibleInventory): string {
  // Ansible reads YAML 1.1, in which a bare `no` or `1.10` is not text.
  return stringify(inventory, {
    version: "1.1",
    customTags: (tags) => [UNSAFE_TAG, ...tags],
    defaultStringType: "QUOTE_DOUBLE",
    defaultKeyType: "PLAIN",
    lineWidth: 0,
  });
}
