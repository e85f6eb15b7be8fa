/** The entries of a service's `ports`. */
import { isIP } from "node:net";
import { isAbsent, isMapping, type Mapping } from "../../core/data";
import { MAX_PORT } from "../ports";
import { entriesOf, listOf } from "./places";

export interface Range {
  from: number;
  to: number;
}

export interface PublishedPort {
  address?: string;
  /** Undefined where Docker picks one. */
  host?: Range;
  target: Range;
  protocol: string;
}

export const covers = (range: Range | undefined, port: number): boolean =>
  range !== undefined && range.from <= port && port <= range.to;

export const isOnly = (range: Range | undefined, port: number): boolean => range?.from === port && range.to === port;

function rangeOf(text: string): Range | undefined {
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(text) ?? [];
  const [from, to] = [Number(first), Number(last)];
  return from >= 1 && from <= to && to <= MAX_PORT ? { from, to } : undefined;
}

function partsOf(entry: unknown): Record<"address" | "host" | "target" | "protocol", string> {
  const text = (value: unknown): string => (isAbsent(value) ? "" : String(value));
  if (isMapping(entry)) {
    const { host_ip: address, published, target, protocol } = entry;
    return { address: text(address), host: text(published), target: text(target), protocol: text(protocol) };
  }
  const parts = text(entry).split(":");
  const [target = "", ...protocol] = (parts.pop() ?? "").split("/");
  const host = parts.pop() ?? "";
  return { address: parts.join(":").replace(/^\[(.*)\]$/, "$1"), host, target, protocol: protocol.join("/") };
}

/** Undefined if Compose would not take it. */
export function portOf(entry: unknown): PublishedPort | undefined {
  const parts = partsOf(entry);
  const protocol = parts.protocol.toLowerCase() || "tcp";
  const [host, target] = [rangeOf(parts.host), rangeOf(parts.target)];
  if (!target || !["tcp", "udp", "sctp"].includes(protocol)) return undefined;
  if ((!host && !/^0?$/.test(parts.host)) || (parts.address && !isIP(parts.address))) return undefined;
  const isRange = target.to > target.from;
  if (isRange && (isMapping(entry) || (host && host.to - host.from !== target.to - target.from))) return undefined;
  return { address: parts.address || undefined, host, target, protocol };
}

export interface ServicePort extends PublishedPort {
  service: string;
  index: number;
}

/** @param compose With its variables filled in. */
export function portsOf(compose: Mapping): ServicePort[] {
  return entriesOf(compose, "services").flatMap(([service, { ports }]) =>
    listOf(ports).flatMap((entry, index) => {
      const port = portOf(entry);
      return port ? [{ ...port, service, index }] : [];
    }),
  );
}
