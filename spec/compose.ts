import { isMapping, type Mapping, mapValues, refuse } from "../core/data";

/** The one TCP port of the host that an entry of a service's `ports` takes, in the short or the long syntax. */
export function publishedPort(entry: unknown): number | undefined {
  const published = isMapping(entry)
    ? (entry.protocol ?? "tcp") === "tcp" && /^(\d+)$/.exec(String(entry.published))
    : /(?:^|:)(\d+):\d+(?:\/tcp)?$/.exec(String(entry).trim());
  return published ? Number(published[1]) : undefined;
}

/** The checks print values of any kind, which JavaScript cannot do with a mapping that has this key. */
export function refuseUnprintable(compose: Mapping): Mapping {
  const refuseKey = (key: string, value: unknown): unknown =>
    key === "toString" ? refuse("has a key named toString, which cannot be read. Rename it.") : value;
  JSON.stringify(compose, refuseKey);
  return compose;
}

/** Compose v2 takes a bare `3.8` or `true` in these places as text. v1, which Debian 12 has, refuses the file. */
export function quoteForComposeV1(compose: Mapping): Mapping {
  const quoted = structuredClone(compose);
  if (typeof quoted.version === "number") quoted.version = String(quoted.version);
  for (const service of Object.values(isMapping(quoted.services) ? quoted.services : {})) {
    if (isMapping(service) && isMapping(service.environment)) {
      service.environment = mapValues(service.environment, (value) =>
        typeof value === "boolean" ? String(value) : value,
      );
    }
  }
  return quoted;
}
