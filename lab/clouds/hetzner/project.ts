import { messageOf } from "../../../core/errors";
import type { InboundRule, Machines, Suite } from "../world";
import type { LOCATIONS, SERVER_TYPES } from "./catalog";
import type { Entity } from "./conventions";
import { inboundRuleOf, type Rule } from "./rules";

interface Owned extends Required<Entity> {
  name: string;
  created: string;
}

export interface Server extends Owned {
  status: "initializing" | "running" | "off" | "deleting";
  server_type: (typeof SERVER_TYPES)[number];
  location: (typeof LOCATIONS)[number];
  image: Entity;
  primary_disk_size: number;
  /** Null while backups are off. */
  backup_window: string | null;
  protection: { delete: boolean; rebuild: boolean };
  placement_group: { id: number } | null;
  private_net: { network: number; ip: string }[];
  public_net: {
    ipv4: { ip: string } | null;
    /** A network, whose first address is the guest's. */
    ipv6: { ip: string } | null;
    firewalls: { id: number; status: "applied" }[];
  };
}

export interface Firewall extends Owned {
  rules: Rule[];
}

export interface SshKey extends Owned {
  public_key: string;
  fingerprint: string;
}

export interface Snapshot extends Omit<Owned, "name"> {
  name: null;
  type: "snapshot";
  description: string;
  status: "creating" | "available";
  architecture: string;
  /** In gigabytes: of the disk that it was taken from, and of what is stored and billed. */
  disk_size: number;
  image_size: number | null;
  created_from: { id: number; name: string };
}

export interface Action {
  id: number;
  command: string;
  status: "running" | "success" | "error";
  progress: number;
  resources: { id: number; type: "server" }[];
  error: { code: string; message: string } | null;
}

export const snapshotOf = ({ id }: Snapshot): string => `hetzner-image-${id}`;
export const machineOf = ({ id }: Server): string => `hetzner-${id}`;

/** What one Hetzner project holds, in the form that the API shows it. */
export class Project {
  readonly servers = new Map<number, Server>();
  readonly firewalls = new Map<number, Firewall>();
  readonly sshKeys = new Map<number, SshKey>();
  readonly snapshots = new Map<number, Snapshot>();
  /** The release on each disk. */
  readonly suites = new WeakMap<Server | Snapshot, Suite | undefined>();
  readonly actions = new Map<number, Action>();
  #lastId = 5000;

  constructor(readonly machines: Machines) {}

  identity(): { id: number; created: string } {
    return { id: ++this.#lastId, created: new Date().toISOString() };
  }

  /** Work goes on after the reply, as it does at Hetzner: the caller has to watch the action. */
  start(command: string, work: () => Promise<unknown>, server?: Server): Action {
    const resources = server ? [{ id: server.id, type: "server" as const }] : [];
    const action: Action = { id: ++this.#lastId, command, status: "running", progress: 0, resources, error: null };
    this.actions.set(action.id, action);
    const finish = (outcome: Partial<Action>): Action => Object.assign(action, outcome, { progress: 100 });
    work().then(
      () => finish({ status: "success" }),
      (error: unknown) => finish({ status: "error", error: { code: "action_failed", message: messageOf(error) } }),
    );
    return { ...action };
  }

  behind({ id }: Firewall): Server[] {
    return [...this.servers.values()].filter(({ public_net }) => public_net.firewalls.some((used) => used.id === id));
  }

  /** A server's firewalls add up. */
  allowedInto({ public_net: { firewalls } }: Server): InboundRule[] | undefined {
    if (firewalls.length === 0) return undefined;
    const rules = firewalls.flatMap(({ id }) => this.firewalls.get(id)?.rules ?? []);
    // What goes out is not filtered.
    return rules.filter(({ direction }) => direction === "in").map(inboundRuleOf);
  }

  enforce(command: string, servers: Server[]): Action[] {
    const apply = (server: Server): Promise<void> =>
      this.machines.setFirewall(machineOf(server), this.allowedInto(server));
    return [this.start(command, () => Promise.all(servers.filter(({ status }) => status !== "deleting").map(apply)))];
  }
}
