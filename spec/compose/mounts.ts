/** What a compose file mounts, and the paths that it refers to beside itself. */
import { isMapping, type Mapping } from "../../core/data";
import { keyOf } from "./app-files";
import { isUnknown } from "./interpolation";
import { entriesOf, isTrue, listOf, mappingOf, type Place } from "./places";

export interface Mount {
  type: string;
  source?: string;
  target: string;
  isReadOnly: boolean;
}

/** An entry of a service's `volumes`, in the short or the long syntax. */
export function mountOf(entry: unknown): Mount {
  if (isMapping(entry)) {
    const source = typeof entry.source === "string" && entry.source !== "" ? entry.source : undefined;
    return {
      type: String(entry.type),
      source,
      target: String(entry.target ?? ""),
      isReadOnly: isTrue(entry.read_only),
    };
  }
  const [source = "", target, options = ""] = String(entry).split(":");
  if (target === undefined) return { type: "volume", target: source, isReadOnly: false };
  const type = /^[./~]/.test(source) ? "bind" : "volume";
  return { type, source, target, isReadOnly: options.split(",").includes("ro") };
}

/** The name that an entry of a service's `secrets` or `configs` refers to. */
export const sourceOf = (entry: unknown): string => String(isMapping(entry) ? entry.source : entry);

export interface EnvFileEntry {
  place: Place;
  path: string;
  isOptional: boolean;
  isRaw: boolean;
}

export function envFilesOf(name: string, { env_file: given }: Mapping): EnvFileEntry[] {
  const place = ["services", name, "env_file"];
  if (typeof given === "string") return [{ place, path: given, isOptional: false, isRaw: false }];
  return listOf(given).flatMap((entry, index) => {
    const { path, required = true, format } = isMapping(entry) ? entry : ({ path: entry } as Mapping);
    if (typeof path !== "string") return [];
    return { place: [...place, index], path, isOptional: !isTrue(required), isRaw: format === "raw" };
  });
}

/** Any other path is one on the server. */
export const isRelative = (path: unknown): path is string =>
  typeof path === "string" && /^[^/~]/.test(path) && !isUnknown(path);

export interface Reference {
  kind: "mount" | "env_file" | "secrets" | "configs" | "seccomp";
  /** Of the text that holds the path. */
  place: Place;
  key: string;
  /** Where a container has it. */
  target?: string;
  isWritable?: boolean;
  isOptional?: boolean;
  /** Its path ends in a slash. */
  isFolder?: boolean;
  /** Docker makes no folder for it, and fails if there is none. */
  mustExist?: boolean;
}

/** @param compose With its variables filled in. */
export function referencesOf(compose: Mapping): Reference[] {
  const services = entriesOf(compose, "services");
  const mounts = services.flatMap(([name, service]) =>
    listOf(service.volumes).flatMap((entry, index): Reference[] => {
      const { type, source, target, isReadOnly } = mountOf(entry);
      if (type !== "bind" || !isRelative(source)) return [];
      const place = ["services", name, "volumes", index, ...(isMapping(entry) ? ["source"] : [])];
      const how = { isWritable: !isReadOnly, isFolder: source.endsWith("/"), mustExist: isMapping(entry) };
      return [{ kind: "mount", place, key: keyOf(source), target, ...how }];
    }),
  );
  const devices = entriesOf(compose, "volumes").flatMap(([name, volume]): Reference[] => {
    const { o, device } = mappingOf(volume.driver_opts);
    if (o !== "bind" || !isRelative(device)) return [];
    const place = ["volumes", name, "driver_opts", "device"];
    return [{ kind: "mount", place, key: keyOf(device), isWritable: true, isFolder: true, mustExist: true }];
  });
  const envFiles = services
    .flatMap(([name, service]) => envFilesOf(name, service))
    .filter(({ path }) => isRelative(path))
    .map(({ place, path, isOptional }): Reference => ({ kind: "env_file", place, key: keyOf(path), isOptional }));
  const granted = (["secrets", "configs"] as const).flatMap((kind) => {
    const used = new Set(services.flatMap(([, service]) => listOf(service[kind]).map(sourceOf)));
    return entriesOf(compose, kind).flatMap(([name, { file }]): Reference[] =>
      used.has(name) && isRelative(file) ? [{ kind, place: [kind, name, "file"], key: keyOf(file) }] : [],
    );
  });
  const profiles = services.flatMap(([name, service]) =>
    listOf(service.security_opt).flatMap((entry, index): Reference[] => {
      const path = /^seccomp[=:](?!(?:unconfined|builtin)$)(.+)/.exec(String(entry))?.[1];
      return isRelative(path)
        ? [{ kind: "seccomp", place: ["services", name, "security_opt", index], key: keyOf(path) }]
        : [];
    }),
  );
  return [...mounts, ...devices, ...envFiles, ...granted, ...profiles];
}
