import { isAbsent, isMapping, repeats, withoutUndefined } from "../core/data";
import { CLOUD_FACTS, PLACEMENT_KEYS, type PlacementKey } from "./clouds";
import { matching, text } from "./fields";
import { formatPort, mergePorts, parsePort } from "./ports";
import type { Reader } from "./reader";
import { type Role, ROLES, servesHttps } from "./roles";
import { CLOUD_INIT, SERVER } from "./schema";
import { readSsh, type SshDraft } from "./ssh";
import type { ServerSpec } from "./types";

export const MAX_SERVERS = 50;

/** With SSH's and the role's own, this many fit a Linode firewall (25 rules of 15 pieces) with room to spare. */
export const MAX_OPEN_RANGES = 40;
const MAX_OPEN_PORT_ENTRIES = 1000;

/** The region or the plan of a server that exists, in the words of whoever rents it out. */
const RECORDED = { schema: matching(text, /^\P{C}{1,64}$/u, "one line of up to 64 characters") };

/** A server as far as it could be read, and where it was given. With no problem reported, it is a `ServerSpec`. */
export interface ServerDraft {
  path: string;
  role?: Role;
  label?: string;
  ssh?: SshDraft;
  node?: string;
  openPorts: string[];
  cloudInit: Partial<ServerSpec["cloudInit"]>;
}

/** Told, for a server that hiveforge creates, which of its keys took their defaults. */
export type OnDefaults = (label: string, keys: PlacementKey[]) => void;

/** The tenant's servers, in role order and then by label. */
export function readServers(input: unknown, reader: Reader, onDefaults?: OnDefaults): ServerDraft[] {
  if (Array.isArray(input) && input.length === 0) {
    reader.report("servers", "is empty. List a server, or remove the key to get one all-in-one server.");
  }
  const servers = reader
    .items(input ?? [{}], "servers", MAX_SERVERS)
    .map(([item, path]) => readServer(item, path, reader, onDefaults));
  for (const [{ path, label }, first] of repeats(servers, (server) => server.label)) {
    reader.report(`${path}.label`, `"${label}" is also the label of ${first.path}. Give each server its own label.`);
  }
  const advice = "List a machine once, with a role that runs all that it should.";
  for (const [{ path }, first] of repeats(servers, ({ node }) => node)) {
    reader.report(`${path}.node`, `is the same node as ${first.path}. ${advice}`);
  }
  for (const [{ path }, first] of repeats(servers, ({ ssh }) =>
    // Two networks may have the same private address.
    ssh?.host && ssh.port ? `${ssh.host} ${ssh.port} ${ssh.jump?.host} ${ssh.jump?.port}` : undefined,
  )) {
    reader.report(`${path}.ssh.host`, `is the same host and port as ${first.path}. ${advice}`);
  }
  const rank = ({ role }: ServerDraft): number => (role ? ROLES.indexOf(role) : ROLES.length);
  return servers.sort((a, b) => rank(a) - rank(b) || ((a.label ?? "") < (b.label ?? "") ? -1 : 1));
}

/** Hardening would move such a jump host's sshd, and so cut off the servers behind it. */
export function checkJumpHosts(servers: readonly ServerDraft[], sshPort: number | undefined, reader: Reader): void {
  for (const { path, ssh: { jump } = {} } of servers) {
    const same = jump && servers.find(({ ssh }) => ssh?.host === jump.host && ssh.port === jump.port);
    if (!same || sshPort === undefined || sshPort === jump.port) continue;
    const message = `is ${same.path}, whose sshd would move to port ${sshPort}. Set \`sshPort: ${jump.port}\`, or use another jump host.`;
    reader.report(`${path}.ssh.jump.host`, message);
  }
}

function readServer(input: unknown, path: string, reader: Reader, onDefaults?: OnDefaults): ServerDraft {
  // A stray "-" must not buy a server.
  if (isAbsent(input)) reader.report(path, "is empty. Give it a role, or remove it.");
  const exists = isMapping(input) && !(isAbsent(input.ssh) && isAbsent(input.node));
  const server = reader.section({ ...SERVER, ...(exists && { region: RECORDED, plan: RECORDED }) }, input, path);
  const { role, label: givenLabel, node, ssh, providerId, cloud, ...others } = server.values;
  const cloudInit = reader.section(CLOUD_INIT, server.values.cloudInit, `${path}.cloudInit`);

  const existsBy = (["node", "ssh"] as const).find(server.has);
  if (existsBy) {
    const message = `is for a server that hiveforge creates, and ${existsBy} names one that exists. Remove one of the two.`;
    for (const key of ["cloud", "image"] as const) if (server.has(key)) server.report(key, message);
    if (cloudInit.has("overlay")) cloudInit.report("overlay", message);
  } else if (server.has("providerId")) {
    server.report("providerId", "is reported for a created server, not set. Remove it, or add ssh to use that server.");
  }

  const defaulted = existsBy ? [] : PLACEMENT_KEYS.filter((key) => server.values[key] === undefined);
  const firewall = cloudInit.values.firewall ?? (role && servesHttps(role) ? "web" : "internal");
  const label = server.has("label") ? givenLabel : role;
  if (label && !existsBy) onDefaults?.(label, defaulted);
  return withoutUndefined({
    path,
    role,
    label,
    ...(existsBy ? { node, ssh: readSsh(ssh, `${path}.ssh`, reader, existsBy === "node"), providerId } : { cloud }),
    ...others,
    ...Object.fromEntries(defaulted.map((key) => [key, cloud && CLOUD_FACTS[cloud][key]])),
    openPorts: readOpenPorts(server.values.openPorts, `${path}.openPorts`, reader),
    cloudInit: withoutUndefined({ ...cloudInit.values, firewall }),
  });
}

function readOpenPorts(input: unknown, path: string, reader: Reader): string[] {
  const isBare = typeof input === "string" || typeof input === "number";
  const entries = reader.items(isBare ? String(input).split(/,\s+/) : input, path, MAX_OPEN_PORT_ENTRIES);
  const range = text.transform(parsePort);
  const ranges = mergePorts(entries.flatMap(([item, itemPath]) => reader.read(range, item, itemPath) ?? []));
  if (ranges.length > MAX_OPEN_RANGES) {
    const limit = `the limit is ${MAX_OPEN_RANGES}, to fit a cloud's firewall`;
    reader.report(
      path,
      `has ${ranges.length} separate ports or ranges, and ${limit}. Use a range, such as 30000-30100.`,
    );
  }
  return ranges.map(formatPort);
}
