import { BlockList, isIPv4 } from "node:net";
import { InputError } from "../../core/errors";

export const DEFAULT_PREFIX = "10.213";

/** The tunnel takes its range's route, so a public one would cut the machine off from part of the internet. */
const PRIVATE = { "10.0.0.0": 8, "100.64.0.0": 10, "172.16.0.0": 12, "192.168.0.0": 16 };

export const rangeOf = (prefix: string): string => `${prefix}.0.0/16`;

/** Reads a range such as `10.214.0.0/16`, and gives its first two numbers. */
export function parseRange(text: string, setting: string): string {
  const [, prefix] = /^(\d+\.\d+)\.0\.0\/16$/.exec(text.trim()) ?? [];
  const allowed = new BlockList();
  for (const [network, bits] of Object.entries(PRIVATE)) allowed.addSubnet(network, bits);
  if (prefix && isIPv4(`${prefix}.0.0`) && allowed.check(`${prefix}.0.0`)) return prefix;
  throw InputError.at(setting, `${JSON.stringify(text)} is not a private IPv4 /16. Give one such as 10.214.0.0/16.`);
}
