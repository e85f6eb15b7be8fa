/** Places in a compose file, and how a message names them. */
import { isMapping, type Mapping, mapValues, pathTo } from "../../core/data";

/** The keys and indexes that lead from the top of the compose file to a value. */
export type Place = readonly (string | number)[];

export type Report = (place: Place, message: string) => void;

export function pathOf(place: Place): string {
  return place.reduce<string>(
    (path, step) => (typeof step === "number" ? `${path}[${step}]` : pathTo(path, step)),
    "app.compose",
  );
}

export const mappingOf = (value: unknown): Mapping => (isMapping(value) ? value : {});
export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** The entries of a top-level key such as `services`. One without settings has an empty mapping. */
export function entriesOf(compose: Mapping, kind: string): [name: string, settings: Mapping][] {
  return Object.entries(mappingOf(compose[kind])).map(([name, settings]) => [name, mappingOf(settings)]);
}

export function valueAt(data: unknown, place: Place): unknown {
  const inside = (value: unknown, step: string | number): unknown =>
    typeof value === "object" && value !== null && Object.hasOwn(value, step) ? Reflect.get(value, step) : undefined;
  return place.reduce(inside, data);
}

/** A copy in which each value that is neither a list nor a mapping is what `change` makes of it. */
export function mapScalars<T>(data: T, change: (value: unknown, place: Place) => unknown, place: Place = []): T {
  if (Array.isArray(data)) return data.map((item, index) => mapScalars(item, change, [...place, index])) as T;
  if (isMapping(data)) return mapValues(data, (item, key) => mapScalars(item, change, [...place, key])) as T;
  return change(data, place) as T;
}

/** A place without the names and indexes of the user's choosing, such as `services.ports.target`. */
export function settingAt([kind, , ...rest]: Place): string {
  return [kind, ...rest.filter((step) => typeof step === "string")].join(".");
}

/** Compose takes these words for true where it expects a boolean. */
export const isTrue = (value: unknown): boolean => /^(true|y|yes|on)$/i.test(String(value));
