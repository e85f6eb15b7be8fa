import { randomBytes } from "node:crypto";
import { z } from "zod";
import { unlessMissing } from "../../../../clouds/http";
import { poll } from "../../../../core/retry";
import type { Disk, Instance } from "../../../clouds/linode/account";
import type { Config } from "../../../clouds/linode/config";
import { onChangeOf, resourceType } from "../../protocol/types";
import type { Props } from "../../protocol/values";
import { changedIn, finishCreating, type Client } from "../client";
import { api } from "./api";
import { camelCased, snakeCased } from "./names";

const strings = z.array(z.string()).optional();

const instanceInputs = z.strictObject({
  label: z.string().min(3).max(50).optional(),
  region: z.string(),
  type: z.string().optional(),
  image: z.string().optional(),
  rootPass: z.string().min(11).max(128).optional(),
  authorizedKeys: strings,
  tags: strings,
  metadatas: z.array(z.strictObject({ userData: z.string().optional() })).optional(),
  firewallId: z.coerce.number().int().optional(),
  interfaceGeneration: z.enum(["legacy_config", "linode"]).optional(),
  resizeDisk: z.boolean().optional(),
  migrationType: z.enum(["cold", "warm"]).optional(),
  group: z.string().optional(),
  watchdogEnabled: z.boolean().optional(),
  booted: z.boolean().optional(),
  privateIp: z.boolean().optional(),
  backupsEnabled: z.boolean().optional(),
  placementGroup: z.looseObject({ id: z.int() }).optional(),
});

type Inputs = z.infer<typeof instanceInputs>;

/** What an update takes from the state, where it may be out of date. */
interface Stored extends Props {
  ipAddress?: string;
  placementGroup?: { id: number };
  disks?: Pick<Disk, "size">[];
  configs?: { id: number; devices: Record<string, { volumeId?: number }> }[];
}

const pathOf = (id: number | string): string => `/linode/instances/${id}`;

async function outputsOf(call: Client, id: number | string, { ipAddress }: Stored = {}): Promise<Props> {
  const now = await call<Instance>("GET", pathOf(id));
  const { ipv4 } = await call<{ ipv4: Record<"public" | "private", { address: string }[]> }>(
    "GET",
    `${pathOf(id)}/ips`,
  );
  const disks = await call<{ data: Disk[] }>("GET", `${pathOf(id)}/disks`);
  const configs = await call<{ data: Config[] }>("GET", `${pathOf(id)}/configs`);
  const { label, region, type, tags, status, group } = now;
  return {
    ...{ label, region, type, tags, status, group },
    ipv4s: [...now.ipv4].sort(),
    ipAddress: (ipv4.public.find(({ address }) => address === ipAddress) ?? ipv4.public[0])?.address,
    ipv6: now.ipv6 ?? "",
    privateIp: ipv4.private.length > 0,
    booted: ["running", "booting", "rebooting"].includes(status),
    specs: [now.specs],
    hasUserData: now.has_user_data,
    interfaceGeneration: now.interface_generation,
    watchdogEnabled: now.watchdog_enabled,
    backupsEnabled: now.backups.enabled,
    placementGroup: now.placement_group && { id: now.placement_group.id },
    disks: disks.data.map(({ status, ...disk }) => disk),
    configs: configs.data.map(camelCased),
  };
}

/** Only the operation's time limit ends the wait. */
async function reach(call: Client, id: number | string, status: Instance["status"]): Promise<void> {
  await poll(async () => (await call<Instance>("GET", pathOf(id))).status === status, { delayMs: 100 });
}

async function setPower(call: Client, id: string, on: boolean): Promise<void> {
  const { status } = await call<Instance>("GET", pathOf(id));
  if (status === (on ? "offline" : "running")) await call("POST", `${pathOf(id)}/${on ? "boot" : "shutdown"}`);
  await reach(call, id, on ? "running" : "offline");
}

async function updateSettings(call: Client, id: string, inputs: Inputs, state: Stored): Promise<void> {
  const { label, tags, group, watchdogEnabled, backupsEnabled, privateIp } = changedIn(inputs, state);
  const [from, to] = [state.placementGroup?.id, inputs.placementGroup?.id];
  if (from && from !== to) await call("POST", `/placement/groups/${from}/unassign`, { linodes: [Number(id)] });
  if (to && from !== to) await call("POST", `/placement/groups/${to}/assign`, { linodes: [Number(id)] });
  const simple = { label, tags, group, watchdog_enabled: watchdogEnabled };
  if (Object.values(simple).some((value) => value !== undefined)) await call("PUT", pathOf(id), simple);
  if (backupsEnabled !== undefined) await call("POST", `${pathOf(id)}/backups/${backupsEnabled ? "enable" : "cancel"}`);
  if (privateIp) await call("POST", `${pathOf(id)}/ips`, { type: "ipv4", public: false });
  else if (state.privateIp && !inputs.privateIp) {
    throw new Error(`Error removing private IP address for Instance ${id}: this takes a support ticket`);
  }
}

async function resize(call: Client, id: string, inputs: Inputs, { disks = [] }: Stored): Promise<void> {
  const plan = await call<{ label: string; disk: number }>("GET", `/linode/types/${inputs.type}`);
  const size = disks.reduce((sum, disk) => sum + disk.size, 0);
  if (plan.disk < size) {
    throw new Error(`linode type ${plan.label} has insufficient disk capacity. Have ${plan.disk}; want ${size}`);
  }
  if (inputs.migrationType === "cold") await setPower(call, id, false);
  const { type, resizeDisk, migrationType } = inputs;
  await call("POST", `${pathOf(id)}/resize`, {
    type,
    allow_auto_disk_resize: resizeDisk,
    migration_type: migrationType,
  });
  // The original waits for this after a warm resize too, from which an instance comes back running.
  await reach(call, id, "offline");
}

/** Whatever else has changed, the original writes each profile back as the state has it. */
async function rewriteConfigs(call: Client, id: string, { configs = [] }: Stored): Promise<void> {
  for (const config of configs) {
    for (const { volumeId } of Object.values(config.devices)) if (volumeId) await call("GET", `/volumes/${volumeId}`);
    await call("PUT", `${pathOf(id)}/configs/${config.id}`, snakeCased(config));
  }
}

export const instance = resourceType({
  inputs: instanceInputs,
  implied: {
    ...{ type: "g6-standard-1", resizeDisk: false, migrationType: "cold" },
    ...{ watchdogEnabled: true, privateIp: false, group: "", tags: [] },
  },
  readBack:
    "label region type tags group watchdogEnabled booted privateIp backupsEnabled placementGroup interfaceGeneration".split(
      " ",
    ),
  updateSeconds: 3600,
  replaces: onChangeOf("image", "rootPass", "authorizedKeys", "metadatas", "firewallId", "interfaceGeneration"),
  secrets: ["rootPass", "disks"],
  computed: "label status ipv4s ipAddress ipv6 specs hasUserData booted backupsEnabled interfaceGeneration".split(" "),
  async create(inputs, context) {
    const call = api(context);
    const { id } = await call<Instance>("POST", "/linode/instances", {
      label: inputs.label,
      region: inputs.region,
      type: inputs.type,
      image: inputs.image,
      root_pass: inputs.rootPass ?? randomBytes(48).toString("base64"),
      authorized_keys: inputs.authorizedKeys,
      tags: inputs.tags,
      firewall_id: inputs.firewallId,
      interface_generation: inputs.interfaceGeneration,
      metadata: inputs.metadatas?.[0] && { user_data: inputs.metadatas[0].userData },
    });
    return finishCreating(id, async () => {
      await reach(call, id, "running");
      return outputsOf(call, id);
    });
  },
  async update(id, inputs, state, context) {
    const call = api(context);
    const { region, type } = changedIn(inputs, state);
    await updateSettings(call, id, inputs, state);
    if (region) await call("POST", `${pathOf(id)}/migrate`, { region });
    if (type) await resize(call, id, inputs, state);
    await rewriteConfigs(call, id, state);
    if (inputs.booted !== undefined) await setPower(call, id, inputs.booted);
    return outputsOf(call, id, state);
  },
  read: (id, state, context) => outputsOf(api(context), id, state).catch(unlessMissing),
  async remove(id, _, context) {
    await api(context)("DELETE", pathOf(id));
  },
});
