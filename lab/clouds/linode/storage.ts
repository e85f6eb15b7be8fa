/** An instance's disks and configuration profiles, and the volumes that those name. */
import { z } from "zod";
import { found, ApiError, type Routes } from "../api";
import type { Account, Disk, Instance } from "./account";
import { type Config, configSchema } from "./config";
import { invalid, list, parse } from "./conventions";

const SWAP_MEGABYTES = 512;

/** What deploying an image makes. */
export function addStorage(account: Account, instance: Instance): void {
  const [swap, root] = [instance.id * 10, instance.id * 10 + 1];
  const disks: Disk[] = [
    { id: swap, label: "Swap Image", filesystem: "swap", size: SWAP_MEGABYTES, status: "ready" },
    { id: root, label: "Debian Disk", filesystem: "ext4", size: instance.specs.disk - SWAP_MEGABYTES, status: "ready" },
  ];
  const config: Config = {
    id: instance.id * 10 + 2,
    label: "My Debian Disk Profile",
    comments: "",
    kernel: "linode/grub2",
    memory_limit: 0,
    root_device: "/dev/sda",
    run_level: "default",
    virt_mode: "paravirt",
    helpers: { updatedb_disabled: true, distro: true, modules_dep: true, network: true, devtmpfs_automount: true },
    devices: { sda: { disk_id: root, volume_id: null }, sdb: { disk_id: swap, volume_id: null } },
    interfaces: [],
  };
  account.storage.set(instance, { disks, configs: [config] });
}

export const disksOf = (account: Account, instance: Instance): Disk[] => found(account.storage.get(instance)).disks;

export const megabytesOf = (disks: Disk[]): number => disks.reduce((sum, { size }) => sum + size, 0);

export function storageRoutes(account: Account): Routes {
  const configsOf = (instance: Instance): Config[] => found(account.storage.get(instance)).configs;
  const holds = (instance: Instance, volume: number): boolean =>
    configsOf(instance).some(({ devices }) => Object.values(devices).some((device) => device?.volume_id === volume));
  return {
    "GET /linode/instances/*/disks": (call, id) => list(call, disksOf(account, account.instance(id))),
    "POST /linode/instances/*/disks/*/resize": ({ body }, id, diskId) => {
      const instance = account.instance(id);
      const disks = disksOf(account, instance);
      const disk = found(disks.find((each) => each.id === Number(diskId)));
      const { size } = parse(z.object({ size: z.int().positive() }), body);
      if (instance.status !== "offline") throw new ApiError(400, "Linode must be shut down to resize a disk.");
      if (megabytesOf(disks) - disk.size + size > instance.specs.disk) throw invalid("size", "Not enough free space");
      disk.size = size;
      return { body: {} };
    },
    "GET /linode/instances/*/configs": (call, id) => list(call, configsOf(account.instance(id))),
    "PUT /linode/instances/*/configs/*": ({ body }, id, configId) => {
      const instance = account.instance(id);
      const config = found(configsOf(instance).find((each) => each.id === Number(configId)));
      const { interfaces, ...changes } = parse(configSchema.partial(), body);
      if (instance.interface_generation === "linode" && changes.helpers?.network !== undefined) {
        throw invalid(
          "helpers.network",
          "Option cannot be set on a Linode that is configured to use Linode Interfaces",
        );
      }
      return { body: Object.assign(config, changes, interfaces && { interfaces }) };
    },
    // The lab keeps no volumes: one exists for as long as a profile names it.
    "GET /volumes/*": (_, id) => {
      const holder = found([...account.instances.values()].find((instance) => holds(instance, Number(id))));
      return { body: { id: Number(id), status: "active", linode_id: holder.id } };
    },
  };
}
