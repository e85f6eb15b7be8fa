/*
 * Finds a site's address. The system's resolver runs on two shared threads and cannot be stopped, so a domain whose name
 * servers are silent would hold up every other name in this process, the database's too. DNS is therefore asked directly.
 */
import { type LookupAddress, lookup } from "node:dns";
import { Resolver } from "node:dns/promises";
import { readFileSync } from "node:fs";
import type { LookupFunction } from "node:net";
import { hasCode, unlessThrows } from "../../core/errors";

const SETTINGS_MS = 60_000;

interface Settings {
  resolver: Resolver;
  /** The words of the hosts file, whose names go before DNS. */
  hosts: Set<string>;
  readAt: number;
}

let settings: Settings | undefined;

function currentSettings(): Settings {
  if (settings && performance.now() - settings.readAt < SETTINGS_MS) return settings;
  const file = unlessThrows(() => readFileSync("/etc/hosts", "utf8")) ?? "";
  const hosts = new Set(file.replace(/#.*/g, "").toLowerCase().split(/\s+/));
  return (settings = { resolver: new Resolver({ timeout: 2_000, tries: 2 }), hosts, readAt: performance.now() });
}

/** Undefined leaves the name to the system, which may know it from elsewhere. */
async function fromDns(name: string): Promise<[LookupAddress, ...LookupAddress[]] | undefined> {
  const { resolver, hosts } = currentSettings();
  if (hosts.has(name) || name.endsWith(".localhost")) return undefined;
  try {
    const [first, ...rest] = (await resolver.resolve4(name)).map((address) => ({ address, family: 4 }));
    return first && [first, ...rest];
  } catch (error) {
    if (hasCode(error, "ETIMEOUT", "ESERVFAIL")) throw error;
    return undefined;
  }
}

export const lookUpSite: LookupFunction = (name, options, callback) => {
  fromDns(name).then(
    (found) => {
      if (!found) lookup(name, options, callback);
      else if (options.all) callback(null, found);
      else callback(null, found[0].address, found[0].family);
    },
    (error: unknown) => callback(error as NodeJS.ErrnoException, ""),
  );
};
