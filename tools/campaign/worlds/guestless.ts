import { EventEmitter, once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Environment } from "../../../core/home";
import type { Fault } from "../../../lab";
import { startClouds } from "../../../lab/clouds";
import { Faults, type SeenRequest } from "../../../lab/clouds/faults";
import type { Machines } from "../../../lab/clouds/world";
import { FakeSshServer } from "./fake-ssh-server";
import type { World } from "./world";

/** No cloud is instant, and a fault needs a moment in which a create or a delete is under way. */
const CLOUD_MS = 150;
/** How long a phase goes on after its moment has come. */
const PHASE_MS = 400;

class WatchedFaults extends Faults {
  readonly requests = new EventEmitter();

  override take(service: Fault["service"], request: SeenRequest): Fault | undefined {
    this.requests.emit(`${service} ${request.method}`, request.path);
    return super.take(service, request);
  }
}

/**
 * The real engine and clouds of its own, whose instances are fake SSH servers on loopback. It holds one tenant at a time.
 * @param engine What makes `pulumi` the one with the lab's plugins.
 */
export async function startGuestlessWorld(engine: Environment): Promise<World> {
  // Held, so that the port is this world's on every other loopback address too.
  const reservation = createServer();
  await once(reservation.listen(0, "127.0.0.1"), "listening");
  const sshPort = (reservation.address() as AddressInfo).port;

  const phases = new EventEmitter();
  const servers = new Map<string, FakeSshServer>();
  let made = 1;
  const machines: Machines = {
    async create({ id, userData = "" }) {
      const server = new FakeSshServer(userData, async (phase) => void (phases.emit(phase) && (await sleep(PHASE_MS))));
      const addresses = { ipv4: `127.0.0.${++made}`, ipv6: `2001:db8:${made}::1` };
      servers.set(id, server);
      await Promise.all([server.listen(addresses.ipv4, sshPort), sleep(CLOUD_MS)]);
      return addresses;
    },
    async remove(id) {
      servers.get(id)?.close();
      servers.delete(id);
      await sleep(CLOUD_MS);
    },
    reboot: () => sleep(CLOUD_MS),
    setFirewall: async () => undefined,
    shutDown: () => sleep(CLOUD_MS),
    snapshot: () => Promise.reject(new Error("A fake server has no disk.")),
    removeSnapshot: async () => undefined,
  };
  const faults = new WatchedFaults();
  const names = { nameServers: ["ns1.lab.test"], publish: () => undefined };
  const clouds = await startClouds({ host: "127.0.0.1", machines, names, faults });

  return {
    env: { ...engine, ...clouds.env },
    sshPort,
    async addFault(_, fault) {
      const id = faults.add(fault);
      return {
        async remove() {
          faults.clear(id);
          return faults.hits(id) > 0;
        },
      };
    },
    async atRequest(_, { service, method, path }, trigger, over) {
      const disarm = (): void => void faults.requests.off(`${service} ${method}`, look);
      const look = (seen: string): void => {
        if (!new RegExp(path).test(seen)) return;
        disarm();
        trigger();
      };
      faults.requests.on(`${service} ${method}`, look);
      over.addEventListener("abort", disarm);
    },
    within: async (_, { phase }, signal) => void (await once(phases, phase, { signal })),
    async injectOnServer(_, fault) {
      if (fault !== "cut-ssh") throw new Error(`The fault ${fault} needs a guest.`);
      const cuts = [...servers.values()].map((server) => server.cut());
      return { remove: async () => cuts.map((callOff) => callOff()).includes(true) };
    },
    async close() {
      for (const server of servers.values()) server.close();
      reservation.close();
      await clouds.close();
    },
  };
}
