/** What starts or stops an instance. */
import { z } from "zod";
import { found, ApiError, type Reply, type Routes } from "../api";
import { machineOf, type Account, type Instance, type Status } from "./account";
import { region, specsOf } from "./catalog";
import { parse, timestamp } from "./conventions";
import { disksOf, megabytesOf } from "./storage";

const resize = z.object({ type: z.string(), allow_auto_disk_resize: z.boolean().default(true) });

export function powerRoutes(account: Account): Routes {
  const idle = (id: string): Instance => {
    const instance = account.instance(id);
    if (instance.status !== "running" && instance.status !== "offline") throw new ApiError(400, "Linode busy.");
    return instance;
  };
  const start = async (instance: Instance, action: string, status: Status): Promise<Reply> => {
    if (instance.ipv4.length === 0) throw new ApiError(400, "The Linode has no network interface to boot with.");
    const booting = account.machines.reboot(machineOf(instance));
    await account.announce(action, instance, booting, status, "running");
    return { body: {} };
  };
  /** An instance comes back from another host as it was before: running, or off. */
  const move = async (
    instance: Instance,
    action: string,
    status: Status,
    changes: Partial<Instance>,
  ): Promise<Reply> => {
    const moving = instance.status === "running" ? account.machines.reboot(machineOf(instance)) : Promise.resolve();
    const arrive = (): void => void Object.assign(instance, changes, { updated: timestamp() });
    await account.announce(action, instance, moving.then(arrive), status, instance.status);
    return { body: {} };
  };

  return {
    "POST /linode/instances/*/boot": (_, id) => {
      const instance = idle(id);
      if (instance.status === "running") throw new ApiError(400, "Linode is already booted.");
      return start(instance, "linode_boot", "booting");
    },
    "POST /linode/instances/*/reboot": (_, id) => start(idle(id), "linode_reboot", "rebooting"),
    "POST /linode/instances/*/shutdown": (_, id) => {
      const instance = idle(id);
      const stopping = account.machines.shutDown(machineOf(instance));
      account.announce("linode_shutdown", instance, stopping, "shutting_down", "offline").catch(console.error);
      return { body: {} };
    },
    "POST /linode/instances/*/migrate": ({ body }, id) =>
      move(idle(id), "linode_migrate_datacenter", "migrating", parse(z.object({ region }), body)),
    "POST /linode/instances/*/resize": ({ body }, id) => {
      const instance = idle(id);
      const wanted = parse(resize, body);
      const [specs, disks] = [specsOf(wanted.type), disksOf(account, instance)];
      const free = specs.disk - megabytesOf(disks);
      if (free < 0) {
        throw new ApiError(
          400,
          "Linode has allocated more disk than the new service plan allows. Delete or resize disks smaller.",
        );
      }
      if (wanted.allow_auto_disk_resize) found(disks.find(({ filesystem }) => filesystem === "ext4")).size += free;
      return move(instance, "linode_resize", "resizing", { type: wanted.type, specs });
    },
  };
}
