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

export const userDataOf = ({ spec, server, tenantKey }: ServerPlan, options?: { outPath: string }) =>
  renderCloudInit({ spec, server, tenantKey }, options);
