import { isAbsent, isMapping, type Mapping } from "../core/data";

export const BRIDGE_NAME = "com.docker.network.bridge.name";

/** The keys of the networks that Compose attaches a service to. */
export function networksUsedBy(service: unknown): string[] {
  const { networks, network_mode: mode } = isMapping(service) ? service : {};
  if (!isAbsent(mode)) return [];
  const keys = Array.isArray(networks) ? networks.map(String) : Object.keys(isMapping(networks) ? networks : {});
  return keys.length > 0 ? keys : ["default"];
}

/** By key, the bridge networks that Compose makes for these services and that lead out of the server. */
export function networksOf(compose: Mapping): [key: string, network: Mapping][] {
  const declared = isMapping(compose.networks) ? compose.networks : {};
  const used = new Set(Object.values(isMapping(compose.services) ? compose.services : {}).flatMap(networksUsedBy));
  return [...used].flatMap((key): [string, Mapping][] => {
    // Compose reports a network that is used and not declared.
    if (key !== "default" && !Object.hasOwn(declared, key)) return [];
    const given = declared[key];
    const network = isMapping(given) ? given : {};
    const isSet = (value: unknown): boolean => !isAbsent(value) && String(value) !== "false";
    const leadsOut = !isSet(network.external) && !isSet(network.internal) && (network.driver ?? "bridge") === "bridge";
    return leadsOut ? [[key, network]] : [];
  });
}

export function bridgeNameOf({ driver_opts: options }: Mapping): string | undefined {
  const name = isMapping(options) ? options[BRIDGE_NAME] : undefined;
  return typeof name === "string" ? name : undefined;
}

export function hasVariableName({ name }: Mapping): boolean {
  return typeof name === "string" && name.includes("$");
}
