import { join } from "node:path";
import type { InboundRule, Machine, Machines } from "../clouds/world";
import { GUEST_ADDRESSES, ipv6Of } from "../network/addresses";
import type { Firewall } from "../network/firewall";
import type { LabPaths } from "../paths";
import { Cgroup } from "../system/cgroup";
import type { GuestInfo } from "../types";
import { Disk, type GuestRequest } from "./disk";
import { Guest } from "./guest";
import { guestImage, RELEASES } from "./image";
import { Snapshots } from "./snapshots";

/** Every guest of the lab, whichever cloud it belongs to. */
export class Fleet implements Machines {
  readonly snapshots: Snapshots;
  private readonly guests = new Map<string, Guest>();
  /** A freed address goes to the back, so that a stale record or pinned key does not soon meet a new machine. */
  private readonly freeAddresses = [...GUEST_ADDRESSES];

  constructor(
    private readonly paths: LabPaths,
    private readonly firewall: Firewall,
  ) {
    this.snapshots = new Snapshots(join(paths.run, "snapshots"));
  }

  list(): GuestInfo[] {
    return [...this.guests.values()].map((guest) => guest.info);
  }

  get(idOrAddress: string): Guest {
    const guest = [...this.guests.values()].find(({ info }) => [info.id, info.ipv4, info.ipv6].includes(idOrAddress));
    if (!guest) throw new Error(`The lab has no guest ${idOrAddress}.`);
    return guest;
  }

  async create(request: GuestRequest): Promise<Machine> {
    const { id, suite, snapshot } = request;
    if (!Object.hasOwn(RELEASES, suite)) throw new Error(`The lab has no image of ${suite}.`);
    const image = snapshot ? this.snapshots.rootOf(snapshot) : await guestImage(suite, this.paths.cache, console.log);
    if (this.guests.has(id)) throw new Error(`The lab already has a guest ${id}.`);
    const address = this.freeAddresses.shift();
    if (!address) throw new Error(`The lab holds at most ${GUEST_ADDRESSES.length} guests.`);

    const guest = new Guest(request, {
      name: id,
      address,
      disk: new Disk(join(this.paths.run, "guests", id), this.paths.authority.certificate),
      cgroup: Cgroup.named(this.paths.cgroup).child(id),
      log: join(this.paths.logs, `${id}.log`),
    });
    this.guests.set(id, guest);
    try {
      await this.firewall.setRules(address, request.firewall);
      await guest.install(image);
    } catch (error) {
      await this.remove(id);
      throw error;
    }
    return { ipv4: address, ipv6: ipv6Of(address) };
  }

  async remove(id: string): Promise<void> {
    const guest = this.guests.get(id);
    if (!guest) return;
    this.guests.delete(id);
    await guest.remove();
    await this.firewall.forget(guest.info.ipv4);
    this.freeAddresses.push(guest.info.ipv4);
  }

  async setFirewall(id: string, rules: InboundRule[] | undefined): Promise<void> {
    await this.firewall.setRules(this.get(id).info.ipv4, rules);
  }

  async reboot(id: string): Promise<void> {
    await this.get(id).reboot();
  }

  async shutDown(id: string): Promise<void> {
    await this.get(id).shutDown();
  }

  async snapshot(id: string, name: string): Promise<number> {
    return this.get(id).withDisk((disk) => this.snapshots.take(name, disk));
  }

  removeSnapshot(name: string): Promise<void> {
    return this.snapshots.remove(name);
  }
}
