import { isIP } from "node:net";
import { serialQueue } from "../../core/lock";
import type { Machines, Suite } from "./world";

/** Lets each machine do one thing at a time, so that a delete which overtakes a create still removes the machine. */
export function oneAtATime(machines: Machines): Machines {
  const queues = new Map<string, ReturnType<typeof serialQueue>>();
  const queue = <T>(id: string, work: () => Promise<T>): Promise<T> => {
    const inTurn = queues.get(id) ?? serialQueue();
    queues.set(id, inTurn);
    return inTurn(work);
  };
  return {
    create: (request) => queue(request.id, () => machines.create(request)),
    remove: (id) => queue(id, () => machines.remove(id)),
    setFirewall: (id, rules) => queue(id, () => machines.setFirewall(id, rules)),
    reboot: (id) => queue(id, () => machines.reboot(id)),
    shutDown: (id) => queue(id, () => machines.shutDown(id)),
    snapshot: (id, name) => queue(id, () => machines.snapshot(id, name)),
    removeSnapshot: (name) => machines.removeSnapshot(name),
  };
}

export interface Image {
  name: string;
  description: string;
  /** Absent for an image that the cloud offers and the lab has no guest for. */
  suite?: Suite;
}

export function cannotBoot({ description }: Image): string {
  return `The lab cannot boot ${description}. Choose Debian 12 or 13.`;
}

export function isCidr(text: string, family?: 4 | 6): boolean {
  const [, address = "", bits] = /^(.+)\/(\d{1,3})$/.exec(text) ?? [];
  const actual = isIP(address);
  return actual !== 0 && actual === (family ?? actual) && Number(bits) <= (actual === 4 ? 32 : 128);
}

/** Reads `80` or `8000-8010`. */
export function portRange(text: string): [from: number, to: number] | undefined {
  const [, first, last = first] = /^([1-9]\d*)(?:-([1-9]\d*))?$/.exec(text.trim()) ?? [];
  const [from, to] = [Number(first), Number(last)];
  return from <= to && to <= 65_535 ? [from, to] : undefined;
}

export const PUBLIC_KEY = /^(?:ssh-(?:rsa|dss|ed25519)|ecdsa-sha2-nistp\d+|sk-\S+) ([A-Za-z0-9+/]+=*)(?: .*)?$/;
