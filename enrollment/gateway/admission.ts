import { type Socket, isIPv6 } from "node:net";
import type { Limits } from "./contract";

export const DEFAULT_LIMITS: Limits = {
  requestMs: 15_000,
  bodyBytes: 8192,
  connections: 1024,
  burst: 1000,
  perSecond: 50,
};

const MAX_SOURCES = 10_000;

/** An address without the prefix that IPv4 has on a socket for both families. */
export function plainAddress(address = ""): string {
  return address.replace(/^::ffff:(?=\d+\.)/, "").replace(/%.*/, "");
}

/** The source that an address is rate-limited as. In IPv6 one machine has a whole /64. */
export function sourceOf(address: string): string {
  if (!isIPv6(address)) return address;
  const [head = [], tail = []] = address.split("::").map((half) => half.split(":").filter(Boolean));
  const zeros = Array<string>(8 - head.length - tail.length).fill("0");
  return [...head, ...zeros, ...tail].slice(0, 4).join(":");
}

interface Connection {
  socket: Socket;
  source: string;
  deadline: NodeJS.Timeout;
  /** Whether its request has arrived whole. */
  hasRequest: boolean;
}

/** Decides, before any TLS, which connections stay. Each carries one request. */
export class Admission {
  /** Oldest first. The key is the addresses and port, which a TLS socket shares with its TCP socket. */
  readonly #connections = new Map<string, Connection>();
  readonly #allowances = new Map<string, { left: number; at: number }>();

  constructor(
    private readonly limits: Limits,
    private readonly onDrop: (reason: string, address: string) => void,
  ) {}

  admit(socket: Socket): boolean {
    const source = sourceOf(plainAddress(socket.remoteAddress));
    if (!this.#spend(source)) {
      this.#drop(socket, "over the rate");
      return false;
    }
    const ends = endsOf(socket);
    const deadline = setTimeout(() => this.#drop(socket, "too slow"), this.limits.requestMs);
    const connection = { socket, source, deadline, hasRequest: false };
    this.#connections.set(ends, connection);
    socket.once("close", () => {
      clearTimeout(connection.deadline);
      if (this.#connections.get(ends) === connection) this.#connections.delete(ends);
    });
    if (this.#connections.size > this.limits.connections) this.#makeRoom();
    return !socket.destroyed;
  }

  /** The request on this connection is in. It has `ms` more for its answer. */
  requestReceived(socket: Socket, ms: number): void {
    const connection = this.#connections.get(endsOf(socket));
    if (!connection) return;
    clearTimeout(connection.deadline);
    connection.hasRequest = true;
    connection.deadline = setTimeout(() => this.#drop(connection.socket, "too slow to take its answer"), ms);
  }

  dropAll(): void {
    for (const { socket } of this.#connections.values()) socket.destroy();
  }

  #spend(source: string): boolean {
    const { burst, perSecond } = this.limits;
    const now = performance.now();
    const { left, at } = this.#allowances.get(source) ?? { left: burst, at: now };
    const available = Math.min(burst, left + ((now - at) / 1000) * perSecond);
    this.#allowances.delete(source);
    this.#allowances.set(source, { left: available >= 1 ? available - 1 : available, at: now });
    const [quietest = ""] = this.#allowances.keys();
    if (this.#allowances.size > MAX_SOURCES) this.#allowances.delete(quietest);
    return available >= 1;
  }

  /** Drops the oldest idle connection of the source that has the most, so that no source can crowd the others out. */
  #makeRoom(): void {
    const held = new Map<string, number>();
    for (const { source } of this.#connections.values()) held.set(source, (held.get(source) ?? 0) + 1);
    const weight = ({ source, hasRequest }: Connection): number => 2 * (held.get(source) ?? 0) + (hasRequest ? 0 : 1);
    const [ends, { socket }] = [...this.#connections].reduce((most, next) =>
      weight(next[1]) > weight(most[1]) ? next : most,
    );
    this.#connections.delete(ends);
    this.#drop(socket, "too many connections");
  }

  #drop(socket: Socket, reason: string): void {
    this.onDrop(reason, plainAddress(socket.remoteAddress));
    socket.destroy();
  }
}

function endsOf({ localAddress, remoteAddress, remotePort }: Socket): string {
  return `${localAddress} ${remoteAddress} ${remotePort}`;
}
