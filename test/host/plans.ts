import { Secret } from "../../core/secret";
import { renderCloudInit } from "../../host/cloud-init";
import { type ServerPlan } from "../../host/phases";
import { ed25519, parse } from "../spec/helpers";

export const TENANT_KEY = ed25519("tenant");

export const SECRETS = {
  serverSecret: new Secret("server-secret-0123456789"),
  registryPassword: new Secret("registry-password-9876"),
  appSecretKey: new Secret("app-secret-key-abcdefgh"),
  adminPassword: new Secret("admin-password-zyxwvuts"),
};

export const EXISTING = { host: "203.0.113.7", password: "owner-password" };
export const CLOUDFLARE_TOKEN = "wildcardtoken".padEnd(40, "7");

/** The plan of one server, by default the first, of a tenant with these keys. */
export function planOf(keys: object = {}, label?: string, more: Partial<ServerPlan> = {}): ServerPlan {
  const spec = parse(keys);
  const server = spec.servers.find((candidate) => candidate.label === label) ?? spec.servers[0]!;
  return { spec, server, tenantKey: TENANT_KEY, secrets: SECRETS, siblings: [], ...more };
}

/** Uses every key that an overlay may have. */
export const FULL_OVERLAY = {
  packages: ["htop", ["tree", "2.1.0-1"]],
  write_files: [
    { path: "/etc/motd", content: "no", owner: "root:root", permissions: "0644", append: true, defer: true },
    { path: "/etc/issue", content: "aGk=", encoding: "b64" },
  ],
  runcmd: ["echo on", ["touch", "/tmp/a b"]],
  bootcmd: ["true"],
  users: [
    { name: "dev", gecos: "Dev", shell: "/bin/sh", homedir: "/srv/dev", primary_group: "dev", groups: ["adm"] },
    { name: "bot", sudo: "ALL=(ALL) ALL", system: true, no_create_home: true, uid: 900, lock_passwd: true },
    { name: "guest", groups: "adm", ssh_authorized_keys: [ed25519("guest")] },
  ],
  groups: ["dev"],
  timezone: "Europe/Zurich",
  locale: "C.UTF-8",
  apt: { sources: { own: { source: "deb x y z", key: "k", keyid: "1", keyserver: "s", filename: "own.list" } } },
  ca_certs: { trusted: ["certificate"] },
  ntp: { enabled: true, ntp_client: "auto", servers: ["time.example.org"], pools: ["pool.example.org"] },
  swap: { filename: "/swap", size: "1G", maxsize: 1024 },
  mounts: [["/dev/sdb", "/data"]],
  final_message: "done",
};

/** As people write cloud-config, with its other forms of a value. */
export const OTHER_FORMS = `#cloud-config
package_update: true
users:
  - default
  - ann, bob
  - { name: helper, sudo: ["ALL=(ALL) NOPASSWD:ALL"], uid: "1500", lock-passwd: true, groups: { adm: null } }
  - { name: plain, sudo: false, expiredate: 2099-01-01, inactive: 5 }
groups: { admins: [root, sys] }
packages: [htop, { apt: [tree] }]
write_files:
  - { path: /etc/example, content: 8080, permissions: 0644, encoding: text/plain }
runcmd: [[sleep, 1], null, true]
apt:
  conf: Acquire::Retries "3";
  debconf_selections: { a: "a a/b boolean true" }
  primary: [{ arches: [default], uri: "https://deb.debian.org/debian" }]
  sources: { own: { source: deb x y z, append: false } }
ca-certs: { trusted: certificate, remove_defaults: false }
ntp:
swap: { filename: /swap.img, size: auto, maxsize: 2G }
mounts:
  - [/dev/sdb, /data, ext4, "defaults,nofail", 0, 2]
  - [swap, null]
mount_default_fields: [null, null, auto, defaults, "0", "2"]
disk_setup: { /dev/sdb: { table_type: gpt, layout: [50, [50, 82]], overwrite: false } }
fs_setup: [{ device: /dev/sdb, filesystem: ext4, partition: auto, extra_opts: [-m, 0] }]
growpart: { mode: off }
resize_rootfs: noblock
`;

export const userDataOf = ({ spec, server, tenantKey }: ServerPlan, options?: { outPath: string }) =>
  renderCloudInit({ spec, server, tenantKey }, options);
