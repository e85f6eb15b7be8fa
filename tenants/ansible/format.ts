import { type ScalarTag, stringify } from "yaml";
import { escapeInJson, isMapping } from "../../core/data";
import { quote } from "../../host/quote";
import type { Role } from "../../spec/roles";
import type { Jump } from "../../ssh/client";
import { OPS_USER } from "../../ssh/logins";
import { asArguments, onlyKeys, pinnedIn, proxyCommand } from "../../ssh/openssh";

export interface InventoryServer {
  slug: string;
  tenantName: string;
  label: string;
  role: Role;
  host: string;
  port: number;
  /** The file that pins its host key, under the name that `aliasOf` gives. */
  knownHosts: string;
  /** The keys to offer, so that an agent with many does not use up sshd's tries. */
  keyFiles?: string[];
  jump?: Jump & { keyFiles: string[] };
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
  const { knownHosts, keyFiles, jump } = server;
  const settings = [...pinnedIn(knownHosts, aliasOf(server)), ...(keyFiles ? onlyKeys(keyFiles) : [])];
  if (jump) {
    settings.push(proxyCommand(jump, [...pinnedIn(knownHosts, `jump.${aliasOf(server)}`), ...onlyKeys(jump.keyFiles)]));
  }
  return {
    ansible_host: literal(server.host),
    ansible_port: server.port,
    ansible_user: OPS_USER,
    ansible_python_interpreter: "/usr/bin/python3",
    // ssh takes the first value of an option, which could otherwise be an ansible.cfg's that turns the check off.
    ansible_ssh_host_key_checking: true,
    ansible_ssh_common_args: literal(asArguments(settings).map(quote).join(" ")),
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
