import { isWithin } from "../../clouds/dns/name-servers";
import { waitFor } from "../../core/retry";
import type { Faults } from "../clouds/faults";
import type { Resolver } from "../dns/resolver";
import { canonical, type Zones } from "../dns/zones";
import type { Fleet } from "../guests/fleet";
import { runOnDisk } from "../guests/image";
import type { Firewall } from "../network/firewall";
import { NEW_ORDER_PATH } from "../tls/pebble";
import type { Controls } from "../types";

export interface World {
  faults: Faults;
  fleet: Fleet;
  firewall: Firewall;
  zones: Zones;
  resolver: Resolver;
}

export function controlsOf({ faults, fleet, firewall, zones, resolver }: World): Controls {
  let machinesMade = 0;
  return {
    async addFault(fault) {
      // A CA's rate limits count orders, and leave the directory and accounts alone.
      const limitsOrders = fault.service.endsWith("acme") && fault.effect === "throttle";
      return faults.add(limitsOrders ? { path: NEW_ORDER_PATH, ...fault } : fault);
    },
    clearFault: async (id) => faults.clear(id),
    faultHits: async (id) => faults.hits(id),
    guests: async () => fleet.list(),
    guestExec: async (guest, argv, options) => fleet.get(guest).exec(argv, options?.input),
    snapshotExec: async (snapshot, script) => runOnDisk(fleet.snapshots.rootOf(snapshot), script),
    killGuest: async (guest) => fleet.get(guest).kill(),
    fillDisk: async (guest, full) => fleet.get(guest).withDisk((disk) => disk.fill(full)),
    async blockPort(guest, port, blocked) {
      if (!Number.isInteger(port) || port < 1 || port > 65535) throw new Error(`${port} is not a port.`);
      await firewall.blockPort(fleet.get(guest).info.ipv4, port, blocked);
    },
    async createMachine({ suite = "bookworm", cloudInit = false, rootKeys = [], ...rest }) {
      const id = `machine-${++machinesMade}`;
      await fleet.create({ ...rest, id, suite, cloudInit, rootKeys, firewall: undefined });
      const guest = fleet.get(id);
      await waitFor(`${id} to finish booting`, 120, async () => {
        const { stdout } = await guest.exec(["systemctl", "is-system-running", "--wait"]);
        return /^(running|degraded)/.test(stdout);
      });
      return guest.info;
    },
    removeMachine: async (guest) => fleet.remove(fleet.get(guest).info.id),
    async setRecords(zone, records) {
      const stray = records.find(({ name }) => !isWithin(canonical(name), canonical(zone)));
      if (stray) throw new Error(`${stray.name} is not in the zone ${zone}. Give each record's full name.`);
      await zones.publishByHand(
        zone,
        records.map((record) => ({ ttl: 300, ...record })),
      );
    },
    flushResolver: async () => resolver.flush(),
  };
}
