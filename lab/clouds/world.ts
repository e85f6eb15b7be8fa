/** What the cloud stand-ins need from the rest of the lab. Tests of the stand-ins alone pass in-memory ones. */

export type Suite = "bookworm" | "trixie";

export interface InboundRule {
  protocol: "tcp" | "udp" | "icmp";
  /** Inclusive ranges; absent means every port. */
  ports?: [from: number, to: number][];
  /** CIDR blocks of either family. */
  sources: string[];
}

/** What a machine boots from: a snapshot if one is named, or else the stock image of its release. */
export interface Source {
  suite: Suite;
  snapshot?: string;
}

export interface MachineRequest extends Source {
  /** Unique across clouds, such as `linode-1001`. Also cloud-init's instance id. */
  id: string;
  hostname: string;
  userData?: string;
  /** What the cloud itself gives root, apart from user-data. */
  rootKeys: string[];
  rootPassword?: string;
  /** `undefined` leaves the machine without a cloud firewall. */
  firewall: InboundRule[] | undefined;
}

export interface Machine {
  ipv4: string;
  /** Every server of the real clouds has one, and its names get AAAA records, so it must really answer. */
  ipv6: string;
}

export interface Machines {
  /** Resolves once the machine has its addresses and has begun to boot. */
  create(request: MachineRequest): Promise<Machine>;
  remove(id: string): Promise<void>;
  /** Drops every new inbound connection that no rule allows; `undefined` lifts the firewall. */
  setFirewall(id: string, rules: InboundRule[] | undefined): Promise<void>;
  /** Shuts the machine down and boots it again from the same disk. */
  reboot(id: string): Promise<void>;
  /** Shuts the machine down and leaves it off. */
  shutDown(id: string): Promise<void>;
  /** Keeps a copy of the machine's disk under a name, and gives its size in megabytes. */
  snapshot(id: string, name: string): Promise<number>;
  /** The machines that were made from it are not affected. */
  removeSnapshot(name: string): Promise<void>;
}

export interface PublishedRecord {
  name: string;
  type: string;
  content: string;
  ttl: number;
}

export interface NameService {
  /** The host names of the authoritative servers of every zone. */
  readonly nameServers: string[];
  /** Replaces a zone's records. They are served a moment later. */
  publish(zone: string, records: PublishedRecord[]): void;
}
