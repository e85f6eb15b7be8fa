import { isIPv6 } from "node:net";
import { InputError } from "../core/errors";

export interface Endpoint {
  host: string;
  port: number;
}

/** Reads `HOST:PORT` or `[IPv6]:PORT`. The port may be left out where `setting` has a usual one. */
export function parseEndpoint(text: string, setting: string, usualPort?: number): Endpoint {
  const [, bracketed, name, digits] = /^(?:\[([\da-f:.]+)\]|([a-z\d][a-z\d.-]*))(?::(\d{1,5}))?$/i.exec(text) ?? [];
  const host = bracketed && isIPv6(bracketed) ? bracketed : name;
  const port = digits === undefined ? usualPort : Number(digits);
  // The resolver would read a bare number as an IPv4 address.
  if (host && !/^\d+$/.test(host) && port !== undefined && port <= 65535) return { host, port };
  const form = usualPort === undefined ? "HOST:PORT" : "HOST or HOST:PORT";
  throw InputError.at(setting, `${JSON.stringify(text)} is not ${form}. Put an IPv6 address in square brackets.`);
}

export function formatEndpoint({ host, port }: Endpoint): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}
