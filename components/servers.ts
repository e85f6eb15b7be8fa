import * as pulumi from "@pulumi/pulumi";
import { isIPv6 } from "node:net";
import { cloudsOf, createdServers } from "../clouds";
import type { AddressType } from "../clouds/dns/record-plan";
import { renderCloudInit } from "../host/cloud-init";
import { defaultedKeys, keepDefaults } from "../spec/defaults";
import { delegationOf } from "../spec/delegation";
import { newLabel } from "../spec/move";
import type { CloudServerSpec, ExistingServerSpec, ServerSpec } from "../spec/types";
import type { Jump } from "../ssh/client";
import { CLOUD_RESOURCES } from "./clouds";
import type { CloudServer, ServerRequest } from "./clouds/types";
import { declareDynamic } from "./dynamic/declare";
import { firewallRules } from "./firewall-rules";
import type { MoveBuild } from "./move";
import { declareJumpHost, seenThrough } from "./jump-host";
import { serverName } from "./resource-names";
import { type FirstContact, declareServerEnrollment } from "./server-enrollment";
import { type TenantContext, refuse } from "./tenant-context";

/** A server that can be reached, whoever made it. */
export interface DeclaredServer {
  server: ServerSpec;
  /** What its resources and the audit log call it. Only a move's new server has another than the label of `server`. */
  label: string;
  /** Changes exactly when the server is another machine, on which every phase has to run again. */
  identity: pulumi.Output<string>;
  providerId: pulumi.Output<string | undefined>;
  /** What to connect to. */
  host: pulumi.Output<string>;
  /** What its DNS names point at, the main address first. */
  addresses: [Address, ...Address[]];
  sshPorts: pulumi.Output<number[]>;
  /** Known ahead of the first login only for a server that already exists. */
  hostKey?: pulumi.Output<string>;
  jump?: pulumi.Output<Jump | undefined>;
  /** What the very first login to a created server requires, if it came from a spare. */
  spareHostKey?: pulumi.Output<string | undefined>;
  /** Where a node's sshd listened when it enrolled. */
  nodePort?: pulumi.Output<number | undefined>;
  /** Only for a created server under `enrollment: required`. */
  firstContact?: pulumi.Output<FirstContact>;
}

interface Address {
  type: AddressType;
  content: pulumi.Output<string>;
}

function declareSshPorts(context: TenantContext, server: ServerSpec, label = server.label): pulumi.Output<number[]> {
  const { slug, sshPort } = context.publicSpec;
  const inputs = { slug, server: label, port: sshPort, firewalled: server.ssh === undefined };
  return declareDynamic("SshPorts", serverName(context.name, label), inputs, context.options).ports;
}

function existingServer(context: TenantContext, server: ExistingServerSpec): DeclaredServer {
  const { label, node, ssh } = server;
  const { sshPort, enrollment } = context.publicSpec;
  const needsWindow = enrollment === "required";
  const lateHost = context.lateHosts.get(`${ssh.host}`);
  const inputs = {
    host: lateHost ?? ssh.host,
    mayBeStarting: lateHost && true,
    hostKey: ssh.hostKey,
    ports: [...new Set([ssh.port ?? sshPort, sshPort])],
    enrolled: node || needsWindow ? { label, node, needsWindow } : undefined,
  };
  const jump = declareJumpHost(context, server);
  const reach = { publicAddress: ssh.publicAddress, seen: jump && !node ? seenThrough(jump, inputs) : undefined };
  const contact = declareDynamic("Contact", serverName(context.name, label), { ...inputs, ...reach }, context.options);
  const host = inputs.host ?? contact.host;
  return {
    server,
    label,
    identity: pulumi.interpolate`${host} ${contact.pinnedKey}`,
    providerId: pulumi.output(server.providerId),
    host: pulumi.output(host),
    addresses: [{ type: isIPv6(ssh.publicAddress ?? ssh.host ?? "") ? "AAAA" : "A", content: contact.address }],
    sshPorts: declareSshPorts(context, server),
    hostKey: contact.pinnedKey,
    jump,
    nodePort: node ? contact.nodePort : undefined,
  };
}

type Park = (releasedAddresses: string[]) => Promise<void>;

function createdServer(
  context: TenantContext,
  park: Park,
  server: CloudServerSpec,
  declare: (request: ServerRequest) => CloudServer,
  siblings: pulumi.Output<string[] | undefined>,
  label = server.label,
): DeclaredServer {
  const sshPorts = declareSshPorts(context, server, label);
  const enrolling = context.publicSpec.enrollment === "required" ? declareServerEnrollment(context, server) : undefined;
  const userData = pulumi.all([context.secretSpec, enrolling?.joinScript]).apply(([{ spec, keyring }, joinScript]) => {
    try {
      const tenantKey = keyring.sshKey.publicKey;
      return renderCloudInit({ spec, server, tenantKey, secrets: keyring.values, joinScript }).text;
    } catch (error) {
      refuse(error);
    }
  });
  const answersDns = delegationOf(context.publicSpec)?.server === server.label;
  const { id, addresses } = declare({
    name: serverName(context.name, label),
    server,
    label,
    placement: context.placement.apply(
      ({ servers }) => keepDefaults({ servers: [server] }, context.defaulted, servers).servers[0] ?? server,
    ),
    keepsPlan: defaultedKeys(context.defaulted, server.label).includes("plan"),
    rules: pulumi
      .output({ sshPorts, siblings })
      .apply((known) => firewallRules(server, known.sshPorts, known.siblings, answersDns)),
    userData: enrolling ? pulumi.secret(userData) : pulumi.unsecret(userData),
    hasSecretUserData: enrolling !== undefined,
    async beforeReplace(addresses) {
      await enrolling?.mint();
      await park(addresses);
    },
    beforeCreate: enrolling?.mint,
    afterUnforeseenDelete: park,
    mayReplace: context.allowReplace.includes(server.label),
    options: context.options,
  });
  const identity = pulumi.interpolate`${server.cloud} ${id}`;
  return {
    server,
    label,
    identity,
    spareHostKey: identity.apply(async (known) => (await context.fromSpare)?.hostKeys[known]),
    providerId: id,
    host: addresses.ipv4,
    addresses: [
      { type: "A", content: addresses.ipv4 },
      { type: "AAAA", content: addresses.ipv6 },
    ],
    sshPorts,
    firstContact: enrolling?.expectContact(addresses.ipv4, sshPorts),
  };
}

/** The main addresses of a database server's siblings. Other servers have no use for them, and do not wait for them. */
export function siblingsOf(server: ServerSpec, machines: readonly DeclaredServer[]): pulumi.Output<string[]> {
  const others = server.cloudInit.firewall === "db" ? machines.filter((machine) => machine.server !== server) : [];
  return pulumi.all(others.map(({ addresses }) => addresses[0].content)).apply((addresses) => addresses.sort());
}

/** The tenant's machines in role order, and apart from them the new servers of a move. */
export function declareServers(
  context: TenantContext,
  park: Park,
  move: MoveBuild | undefined,
): { machines: DeclaredServer[]; incoming: DeclaredServer[] } {
  const { name, publicSpec, id, installation, options } = context;
  const machines = publicSpec.servers.flatMap((server) => (server.ssh ? [existingServer(context, server)] : []));
  const tenant = { name, spec: publicSpec, id, installation, options };
  const clouds = cloudsOf({ servers: [...publicSpec.servers, ...(move?.servers ?? [])] });
  const declarers = new Map(clouds.map((cloud) => [cloud, CLOUD_RESOURCES[cloud].declare(tenant)]));

  // A database server's firewall names the others, so it comes after them. Of several, only the last can know them all.
  const isDatabase = (server: ServerSpec): number => Number(server.cloudInit.firewall === "db");
  for (const server of createdServers(publicSpec).sort((a, b) => isDatabase(a) - isDatabase(b))) {
    const isLast = machines.length === publicSpec.servers.length - 1;
    const siblings = isLast ? siblingsOf(server, machines) : pulumi.output(undefined);
    const declare = declarers.get(server.cloud);
    if (declare) machines.push(createdServer(context, park, server, declare, siblings));
  }
  machines.sort((a, b) => publicSpec.servers.indexOf(a.server) - publicSpec.servers.indexOf(b.server));
  const incoming = move?.servers.flatMap((server) => {
    const declare = declarers.get(server.cloud);
    return declare ? createdServer(move.context, park, server, declare, pulumi.output([]), newLabel(server.label)) : [];
  });
  return { machines, incoming: incoming ?? [] };
}
