/** What each service gets from its env files. */
import type { Mapping } from "../../core/data";
import { DOT_ENV, keyOf, linesOf } from "./app-files";
import { type EnvFile, parseEnvFile } from "./env-file";
import type { Lookup } from "./interpolation";
import { envFilesOf, isRelative } from "./mounts";
import { entriesOf, type Place } from "./places";
import type { ComposeApp } from "./variables";

export interface ServiceEnvFile extends EnvFile {
  service: string;
  place: Place;
  key: string;
}

/** Each env file of each service, in the order in which a later one overrides an earlier. */
export function envFilesIn({ files = {} }: ComposeApp, resolved: Mapping, lookup: Lookup): ServiceEnvFile[] {
  // Many services share one file, which may use the variables of the files before it.
  const parsed = new Map<string, EnvFile>();
  return entriesOf(resolved, "services").flatMap(([service, settings]) => {
    const read: ServiceEnvFile[] = [];
    let id = "";
    for (const { place, path, isRaw } of envFilesOf(service, settings)) {
      const key = keyOf(path);
      const file = isRelative(path) ? files[key] : undefined;
      if (file === undefined) continue;
      id += `${key} ${isRaw}\n`;
      // `lookup` has the values of `.env` already, under those of the spec.
      const before = read.filter((each) => each.key !== DOT_ENV);
      const earlier: Lookup = (name) => before.findLast(({ entries }) => entries.has(name))?.entries.get(name)?.value;
      const result = parsed.get(id) ?? parseEnvFile(linesOf(file), (name) => earlier(name) ?? lookup(name), isRaw);
      parsed.set(id, result);
      read.push({ ...result, service, place, key });
    }
    return read;
  });
}
