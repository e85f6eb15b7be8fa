/** The compose file as a server gets it. What a spec does not use leaves it as it was, so no container is made anew. */
import { isAbsent, isMapping, type Mapping } from "../../core/data";
import { SERVICE_PORTS } from "../roles";
import { filesAt, isWithin, RELOCATED } from "./app-files";
import { mountOf, type Reference, referencesOf, sourceOf } from "./mounts";
import { entriesOf, listOf, mappingOf, valueAt } from "./places";
import { type ComposeApp, resolve } from "./variables";
import { webOf } from "./web";

/** hiveforge writes three of these on the server, and Compose would read the others in their place. */
const TAKEN_NAME = /^\.\/(\.env|(docker-)?compose(\.override)?\.ya?ml)(\/|$)/;

/** Keeps Compose from reading variables in `value`. */
export function literal(value: string): string {
  return value.split("$").join("$$");
}

/** The references that files travel for. An env file's values go by another way. */
export function travelling({ files }: ComposeApp, references: readonly Reference[]): Reference[] {
  return references.filter(({ kind, key }) => kind !== "env_file" && filesAt(files, key).length > 0);
}

/** Where a path beside the compose file is on the server, from the app's folder. */
export function serverKeyOf(key: string, travels: readonly Reference[]): string {
  const up = /^(\.\.\/)*/.exec(key)?.[0] ?? "";
  if ((up === "" && !TAKEN_NAME.test(key)) || !travels.some((each) => isWithin(key, each.key))) return key;
  return `${RELOCATED}/${up.length / 3}/${key.slice(up.length || 2)}`;
}

/** Servers pull images and build none, and a service's env files become variables of the override file. */
export function withoutLocalKeys(compose: Mapping): Mapping {
  const copy = structuredClone(compose);
  for (const [, service] of entriesOf(copy, "services")) {
    if (!isAbsent(service.build)) {
      delete service.build;
      if (service.pull_policy === "build") delete service.pull_policy;
    }
    if (!isAbsent(service.env_file)) delete service.env_file;
  }
  return copy;
}

/** @param keepsPorts For checking, which names an entry by its index in the user's list. */
export function serverForm(app: ComposeApp, { keepsPorts = false } = {}): Mapping {
  const resolved = resolve(app);
  const compose = withoutLocalKeys(app.compose);
  const web = webOf(app, resolved);
  if (web && !web.isAsWritten && !keepsPorts) {
    const service = mappingOf(valueAt(compose, ["services", web.service]));
    const others = listOf(service.ports).filter((_, index) => !web.replaced.includes(index));
    service.ports = others.toSpliced(web.replaced[0] ?? 0, 0, `${SERVICE_PORTS.app}:${web.port}`);
  }
  if (app.files) pointAtFiles(app, compose, resolved);
  return compose;
}

function pointAtFiles(app: ComposeApp, compose: Mapping, resolved: Mapping): void {
  const references = referencesOf(resolved).filter(({ kind }) => kind !== "env_file");
  const travels = travelling(app, references);
  for (const { place, key, kind } of references) {
    const [written, path] = [String(valueAt(compose, place)), serverKeyOf(key, travels)];
    if (path === key && written.startsWith(".")) continue;
    const isShort = kind === "mount" && typeof place.at(-1) === "number";
    const rest = isShort ? String(valueAt(resolved, place)).replace(/^[^:]*/, "") : "";
    Reflect.set(
      valueAt(compose, place.slice(0, -1)) as object,
      `${place.at(-1)}`,
      literal((kind === "seccomp" ? "seccomp=" : "") + path + rest),
    );
  }
  const configs = travels.filter(({ kind }) => kind === "configs");
  const paths = new Map(configs.map(({ place, key }) => [`${place[1]}`, serverKeyOf(key, travels)]));
  if (paths.size > 0) mountConfigs(compose, resolved, paths);
}

/** Compose v2 makes a config's file a read-only mount, and v1 passes over it. Written as a mount, it works in both. */
function mountConfigs(compose: Mapping, resolved: Mapping, paths: Map<string, string>): void {
  for (const [name, service] of entriesOf(compose, "services")) {
    const entries = listOf(valueAt(resolved, ["services", name, "configs"]));
    const mounts = entries.flatMap((entry) => {
      const source = paths.get(sourceOf(entry));
      if (source === undefined) return [];
      const target = String((isMapping(entry) && entry.target) || sourceOf(entry)).replace(/^\/?/, "/");
      return [{ type: "bind", source: literal(source), target: literal(target), read_only: true }];
    });
    if (mounts.length === 0) continue;
    const kept = listOf(service.volumes).filter(
      (entry) => !mounts.some(({ target }) => target === mountOf(entry).target),
    );
    service.volumes = [...kept, ...mounts];
    service.configs = listOf(service.configs).filter((_, index) => !paths.has(sourceOf(entries[index])));
  }
}
