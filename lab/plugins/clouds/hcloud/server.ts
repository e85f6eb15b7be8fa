import { z } from "zod";
import { unlessMissing } from "../../../../clouds/http";
import type { Server } from "../../../clouds/hetzner/project";
import { onChangeOf, resourceType } from "../../protocol/types";
import type { Props } from "../../protocol/values";
import { changedIn, finishCreating, type Client } from "../client";
import { act, api, autonaming, awaitActions, named, servers, type Started } from "./api";

const firewallsOf = ({ public_net }: Server): number[] => public_net.firewalls.map(({ id }) => id);

async function outputsOf(call: Client, id: number | string): Promise<Props> {
  const { server } = await call<{ server: Server }>("GET", `/servers/${id}`);
  const { ipv4, ipv6 } = server.public_net;
  return {
    name: server.name,
    labels: server.labels,
    status: server.status,
    serverType: server.server_type.name,
    location: server.location.name,
    primaryDiskSize: server.primary_disk_size,
    firewallIds: firewallsOf(server),
    backups: server.backup_window !== null,
    deleteProtection: server.protection.delete,
    rebuildProtection: server.protection.rebuild,
    placementGroupId: server.placement_group?.id ?? 0,
    ipv4Address: ipv4?.ip ?? "",
    ipv6Address: ipv6 ? `${ipv6.ip.split("/")[0]}1` : "",
    ipv6Network: ipv6?.ip ?? "",
  };
}

const enabled = z.literal(true).optional();

const implied = {
  labels: {},
  keepDisk: false,
  backups: false,
  deleteProtection: false,
  rebuildProtection: false,
  placementGroupId: 0,
};

export const server = resourceType({
  ...autonaming,
  inputs: z.strictObject({
    ...named,
    serverType: z.string(),
    image: z.string().min(1),
    location: z.string().optional(),
    userData: z.string().optional(),
    sshKeys: z.array(z.coerce.string()).optional(),
    firewallIds: z.array(z.coerce.number().int()).optional(),
    keepDisk: z.boolean().optional(),
    backups: z.boolean().optional(),
    deleteProtection: z.boolean().optional(),
    rebuildProtection: z.boolean().optional(),
    placementGroupId: z.int().optional(),
    shutdownBeforeDeletion: z.boolean().optional(),
    publicNets: z.array(z.strictObject({ ipv4Enabled: enabled, ipv6Enabled: enabled })).optional(),
  }),
  implied,
  readBack: "name labels serverType firewallIds backups deleteProtection rebuildProtection placementGroupId".split(" "),
  updateSeconds: 1200,
  ignoresTimeouts: true,
  replaces: onChangeOf("image", "location", "userData", "sshKeys"),
  computed: ["status", "location", "primaryDiskSize", "firewallIds", "ipv4Address", "ipv6Address", "ipv6Network"],
  async create(inputs, context) {
    const call = api(context);
    const made = await call<Started & { server: Server }>("POST", "/servers", {
      name: inputs.name,
      labels: inputs.labels,
      server_type: inputs.serverType,
      image: inputs.image,
      location: inputs.location,
      user_data: inputs.userData,
      ssh_keys: inputs.sshKeys,
      firewalls: inputs.firewallIds?.map((firewall) => ({ firewall })),
    });
    return finishCreating(made.server.id, async () => {
      await awaitActions(call, made);
      return outputsOf(call, made.server.id);
    });
  },
  async update(id, inputs, stored, context) {
    const call = api(context);
    const perform = (action: string, body?: object): Promise<void> =>
      act(call, `/servers/${id}/actions/${action}`, body);
    const changed = changedIn(inputs, { ...implied, ...stored });
    const { name, labels, serverType, backups, firewallIds, placementGroupId } = changed;
    const { server: now } = await call<{ server: Server }>("GET", `/servers/${id}`);
    if (name || labels) await call("PUT", `/servers/${id}`, { name, labels });
    if (serverType) {
      if (now.status === "running") await perform("poweroff");
      await perform("change_type", { server_type: serverType, upgrade_disk: !inputs.keepDisk });
    }
    if (backups !== undefined) await perform(backups ? "enable_backup" : "disable_backup");
    if (placementGroupId !== undefined) {
      if (now.placement_group && now.status !== "off") {
        throw new Error("removing a running server from a placement group is currently not supported in the provider");
      }
      if (now.placement_group) await perform("remove_from_placement_group");
      if (placementGroupId) await perform("add_to_placement_group", { placement_group: placementGroupId });
    }
    if ("deleteProtection" in changed || "rebuildProtection" in changed) {
      await perform("change_protection", { delete: inputs.deleteProtection, rebuild: inputs.rebuildProtection });
    }
    const [has, wants] = [firewallsOf(now), firewallIds ?? firewallsOf(now)];
    for (const firewall of has.filter((one) => !wants.includes(one))) {
      await act(call, `/firewalls/${firewall}/actions/remove_from_resources`, { remove_from: servers([now.id]) });
    }
    for (const firewall of wants.filter((one) => !has.includes(one))) {
      await act(call, `/firewalls/${firewall}/actions/apply_to_resources`, { apply_to: servers([now.id]) });
    }
    return outputsOf(call, id);
  },
  read: (id, _, context) => outputsOf(api(context), id).catch(unlessMissing),
  // The original does not forgive a server that is already gone; a refresh has to notice first.
  async remove(id, _, context) {
    const call = api(context);
    await awaitActions(call, await call<Started>("DELETE", `/servers/${id}`));
  },
});
