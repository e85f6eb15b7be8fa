import { found } from "../api";
import type { InboundRule, Machines, Suite } from "../world";
import type { Config } from "./config";
import { timestamp } from "./conventions";
import { allowedBy, type RuleSet } from "./rules";

interface Entity {
  id: number;
  label: string;
  tags: string[];
  created: string;
  updated: string;
}

export type Status =
  | "provisioning"
  | "booting"
  | "running"
  | "shutting_down"
  | "offline"
  | "rebooting"
  | "resizing"
  | "migrating"
  | "deleting";

export interface Instance extends Entity {
  status: Status;
  region: string;
  type: string;
  image: string;
  ipv4: string[];
  ipv6: string | null;
  has_user_data: boolean;
  specs: { disk: number; memory: number; vcpus: number };
  interface_generation: "legacy_config" | "linode";
  group: string;
  watchdog_enabled: boolean;
  maintenance_policy: string;
  alerts: Record<string, number>;
  backups: { enabled: boolean; available: boolean; schedule: { day: string | null; window: string | null } };
  placement_group: { id: number; label: string; placement_group_type: string; placement_group_policy: string } | null;
}

export interface Disk {
  id: number;
  label: string;
  filesystem: "ext4" | "swap";
  /** In megabytes. */
  size: number;
  status: "ready";
}

export interface AccountEvent {
  id: number;
  action: string;
  status: "started" | "finished" | "failed";
  entity: { id: number; type: "linode"; label: string };
  created: string;
}

export const INTERFACE_SETTINGS = [
  "legacy_config_only",
  "legacy_config_default_but_linode_allowed",
  "linode_default_but_legacy_config_allowed",
  "linode_only",
] as const;

export interface Firewall extends Entity {
  status: "enabled" | "disabled";
  rules: RuleSet;
  entities: { id: number; type: "linode"; label: string }[];
}

export interface PrivateImage {
  id: string;
  label: string;
  description: string;
  type: "manual";
  is_public: false;
  status: "creating" | "available";
  capabilities: string[];
  tags: string[];
  /** In megabytes. */
  size: number;
  total_size: number;
  regions: { region: string; status: string }[];
  created: string;
}

export const snapshotOf = ({ id }: PrivateImage): string => id.replace("private/", "linode-image-");
export const machineOf = ({ id }: { id: number }): string => `linode-${id}`;

export function enforcedBy(firewall: Firewall | undefined): InboundRule[] | undefined {
  return firewall?.status === "enabled" ? allowedBy(firewall.rules) : undefined;
}

/** What one customer has, in the form that the API shows it. */
export class Account {
  readonly instances = new Map<number, Instance>();
  readonly firewalls = new Map<number, Firewall>();
  readonly images = new Map<string, PrivateImage>();
  /** The release on each disk, which the API does not show. */
  readonly suites = new WeakMap<Instance | PrivateImage, Suite | undefined>();
  readonly storage = new WeakMap<Instance, { disks: Disk[]; configs: Config[] }>();
  /** The newest first. */
  readonly events: AccountEvent[] = [];
  /** Those of a new account. */
  readonly settings: { interfaces_for_new_linodes: (typeof INTERFACE_SETTINGS)[number] } = {
    interfaces_for_new_linodes: "linode_default_but_legacy_config_allowed",
  };
  #lastId = 1000;

  constructor(readonly machines: Machines) {}

  nextId(): number {
    return ++this.#lastId;
  }

  /** Answers 404 if there is none. */
  instance(id: number | string): Instance {
    return found(this.instances.get(Number(id)));
  }

  /** Shows work that is under way as the instance's status, and as an event by which a client follows it. */
  async announce(
    action: string,
    instance: Instance,
    work: Promise<void>,
    during: Status,
    after: Status,
  ): Promise<void> {
    const entity = { id: instance.id, label: instance.label, type: "linode" } as const;
    const event: AccountEvent = { id: this.events.length + 1, action, status: "started", entity, created: timestamp() };
    this.events.unshift(event);
    instance.status = during;
    try {
      await work;
      event.status = "finished";
    } catch (error) {
      event.status = "failed";
      throw error;
    } finally {
      if (instance.status === during) instance.status = after;
    }
  }

  firewallsOf({ id }: Instance): Firewall[] {
    return [...this.firewalls.values()].filter(({ entities }) => entities.some((entity) => entity.id === id));
  }

  forget(instance: Instance): void {
    this.instances.delete(instance.id);
    for (const firewall of this.firewallsOf(instance)) {
      firewall.entities = firewall.entities.filter(({ id }) => id !== instance.id);
    }
  }

  async enforce(firewall: Firewall, rules: InboundRule[] | undefined): Promise<void> {
    const guarded = firewall.entities.filter(({ id }) => this.instances.get(id)?.status !== "deleting");
    await Promise.all(guarded.map((entity) => this.machines.setFirewall(machineOf(entity), rules)));
  }
}
