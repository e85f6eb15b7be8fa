import { startClouds } from "../../lab/clouds";
import { Faults } from "../../lab/clouds/faults";
import type {
  InboundRule,
  Machine,
  MachineRequest,
  Machines,
  NameService,
  PublishedRecord,
} from "../../lab/clouds/world";
import { startResolver } from "./resolver";

export type MemoryMachine = MachineRequest & Machine & { reboots: number; off?: boolean };

/** Machines that are only entries in a map, with addresses from the ranges kept for documentation. */
export class MemoryMachines implements Machines {
  readonly all = new Map<string, MemoryMachine>();
  /** The machine that each was taken from, as it was then. */
  readonly snapshots = new Map<string, MemoryMachine>();
  snapshotMegabytes = 2048;
  #made = 0;

  async create(request: MachineRequest) {
    const number = ++this.#made;
    const addresses = { ipv4: `192.0.2.${number}`, ipv6: `2001:db8:${number}::1` };
    this.all.set(request.id, { ...request, ...addresses, reboots: 0 });
    return addresses;
  }

  async remove(id: string) {
    this.all.delete(id);
  }

  async setFirewall(id: string, rules: InboundRule[] | undefined) {
    this.get(id).firewall = rules;
  }

  async reboot(id: string) {
    this.get(id).reboots++;
    delete this.get(id).off;
  }

  async shutDown(id: string) {
    this.get(id).off = true;
  }

  async snapshot(id: string, name: string) {
    this.snapshots.set(name, { ...this.get(id) });
    return this.snapshotMegabytes;
  }

  async removeSnapshot(name: string) {
    this.snapshots.delete(name);
  }

  get(id: string) {
    const machine = this.all.get(id);
    if (!machine) throw new Error(`There is no machine ${id}`);
    return machine;
  }
}

export class MemoryNames implements NameService {
  readonly nameServers = ["ns1.lab.test", "ns2.lab.test"];
  readonly zones = new Map<string, PublishedRecord[]>();

  publish(zone: string, records: PublishedRecord[]) {
    this.zones.set(zone, records);
  }
}

/** The three cloud stand-ins on loopback, with nothing behind them but memory. */
export async function startMemoryClouds() {
  const world = { machines: new MemoryMachines(), names: new MemoryNames(), faults: new Faults() };
  const [clouds, resolver] = await Promise.all([
    startClouds({ host: "127.0.0.1", ...world }),
    startResolver(world.names),
  ]);
  const env = { ...clouds.env, HIVEFORGE_RESOLVER: resolver.address };
  return { ...world, resolver, env, close: () => clouds.close().finally(resolver.close) };
}

export type MemoryClouds = Awaited<ReturnType<typeof startMemoryClouds>>;
