/** What can be set on an instance that exists. The lab remembers these, and its guests notice none of them. */
import { z } from "zod";
import { type Reply, type Routes } from "../api";
import type { Account, Instance } from "./account";
import { label, parse, requireUniqueLabel, tags, timestamp } from "./conventions";

const PRIVATE_PREFIX = "192.168.";

const edit = z
  .object({
    label: label(64),
    tags,
    group: z.string(),
    watchdog_enabled: z.boolean(),
    maintenance_policy: z.enum(["linode/migrate", "linode/power_off_on"]),
    alerts: z.record(z.string(), z.int()),
  })
  .partial();

export const DEFAULT_SETTINGS = {
  group: "",
  watchdog_enabled: true,
  maintenance_policy: "linode/migrate",
  alerts: { cpu: 90, io: 10_000, network_in: 10, network_out: 10, transfer_quota: 80 },
  backups: { enabled: false, available: false, schedule: { day: null, window: null } },
  placement_group: null,
} satisfies Partial<Instance>;

export function settingRoutes(account: Account): Routes {
  const change = (instance: Instance, changes: Partial<Instance>): Reply => ({
    body: Object.assign(instance, changes, { updated: timestamp() }),
  });
  return {
    "PUT /linode/instances/*": ({ body }, id) => {
      const instance = account.instance(id);
      const changes = parse(edit, body);
      if (changes.label !== instance.label) {
        requireUniqueLabel(changes.label, [...account.instances.values()], "linodes");
      }
      return change(instance, { ...changes, alerts: { ...instance.alerts, ...changes.alerts } });
    },
    "POST /linode/instances/*/backups/(enable|cancel)": (_, id, verb) => {
      change(account.instance(id), { backups: { ...DEFAULT_SETTINGS.backups, enabled: verb === "enable" } });
      return { body: {} };
    },
    "GET /linode/instances/*/ips": (_, id) => {
      const addresses = account
        .instance(id)
        .ipv4.map((address) => ({ address, public: !address.startsWith(PRIVATE_PREFIX) }));
      const only = (isPublic: boolean): object[] => addresses.filter((each) => each.public === isPublic);
      return { body: { ipv4: { public: only(true), private: only(false), shared: [], reserved: [] } } };
    },
    "POST /linode/instances/*/ips": ({ body }, id) => {
      const instance = account.instance(id);
      const wanted = parse(z.object({ type: z.literal("ipv4"), public: z.boolean() }), body);
      const address = `${wanted.public ? "100.64." : PRIVATE_PREFIX}128.${(account.nextId() % 254) + 1}`;
      // Linode promises no order, so the new address comes first.
      change(instance, { ipv4: [address, ...instance.ipv4] });
      return { body: { address, public: wanted.public } };
    },
    "POST /linode/instances/*/upgrade-interfaces": ({ body }, id) => {
      const { dry_run } = parse(z.object({ dry_run: z.boolean().default(true) }), body);
      if (!dry_run) change(account.instance(id), { interface_generation: "linode" });
      return { body: { dry_run } };
    },
    // The lab keeps no placement groups: any id will do.
    "POST /placement/groups/*/(assign|unassign)": ({ body }, id, verb) => {
      const group = {
        id: Number(id),
        label: `group${id}`,
        placement_group_type: "anti_affinity:local",
        placement_group_policy: "strict",
      };
      for (const member of parse(z.object({ linodes: z.array(z.int()) }), body).linodes) {
        change(account.instance(member), { placement_group: verb === "assign" ? group : null });
      }
      return { body: group };
    },
  };
}
