/** What can be refused of a compose file only once it is known what the tenant has already. */
import { isDeepStrictEqual } from "node:util";
import { isMapping, type Mapping, mapValues } from "../../core/data";
import type { Problem } from "../../core/errors";
import { networksUsedBy } from "../compose-networks";
import { lostDisks, placementOf } from "../placement";
import { runs } from "../roles";
import type { ServerSpec, TenantSpec } from "../types";
import { hasProfile, isExternal } from "./consistency";
import { mountOf, referencesOf } from "./mounts";
import { entriesOf, listOf, mappingOf, pathOf, type Place } from "./places";
import { serverKeyOf, travelling } from "./server-form";
import { hasComposeV1, problemsOnV1 } from "./v1";
import { type ComposeApp, hasCompose, resolve } from "./variables";

function mountedVolumes(services: readonly Mapping[]): Set<string | undefined> {
  const mounts = services.flatMap(({ volumes }) => listOf(volumes).map(mountOf));
  return new Set(mounts.filter(({ type }) => type === "volume").map(({ source }) => source));
}

/** The external volumes and networks that the app cannot start without. */
export function externalsOf(compose: Mapping): Place[] {
  const services = entriesOf(compose, "services").flatMap(([, service]) => (hasProfile(service) ? [] : [service]));
  const used = { volumes: mountedVolumes(services), networks: new Set(services.flatMap(networksUsedBy)) };
  return Object.entries(used).flatMap(([kind, names]) =>
    entriesOf(compose, kind)
      .filter(([key, settings]) => names.has(key) && isExternal(settings))
      .filter(([key, { name = key }]) => kind === "volumes" || !/^(bridge|host|none)$/.test(String(name)))
      .map(([key]) => [kind, key]),
  );
}

interface Volume {
  key: string;
  /** What Docker fixes when it makes a volume. */
  settings: Mapping;
}

function labelsOf(labels: unknown): Mapping {
  if (isMapping(labels)) return mapValues(labels, (value) => String(value ?? ""));
  return Object.fromEntries(
    listOf(labels).map((label) => `${String(label)}${/=/.test(String(label)) ? "" : "="}`.split(/=(.*)/s, 2)),
  );
}

/** The volumes that Compose makes for an app, by the names that Docker knows them by. */
function volumesOf(app: ComposeApp): Map<string, Volume> {
  const compose = resolve(app);
  const mounted = mountedVolumes(entriesOf(compose, "services").map(([, service]) => service));
  const made = entriesOf(compose, "volumes").filter(([key, volume]) => mounted.has(key) && !isExternal(volume));
  return new Map(
    made.map(([key, { name = `forge-app_${key}`, driver, driver_opts: options, labels }]) => {
      const settings = {
        driver: driver || "local",
        driver_opts: mapValues(mappingOf(options), String),
        labels: labelsOf(labels),
      };
      return [String(name), { key, settings }];
    }),
  );
}

function changedVolumes(before: ComposeApp, app: ComposeApp): Problem[] {
  const existing = volumesOf(before);
  return [...volumesOf(app)].flatMap(([name, { key, settings }]) => {
    const old = existing.get(name)?.settings ?? settings;
    const message =
      "cannot change, as the volume exists and Docker cannot alter one. Take the edit back, or give the volume a new name, which starts it empty and leaves the old one on the server.";
    return Object.keys(settings)
      .filter((setting) => !isDeepStrictEqual(old[setting], settings[setting]))
      .map((setting) => ({ path: pathOf(["volumes", key, setting]), message }));
  });
}

/** A folder outside the compose file's own has one place on the server while files travel in it, and another while none do. */
function movedFolders(before: ComposeApp, app: ComposeApp): Problem[] {
  const [then, now] = [referencesOf(resolve(before)), referencesOf(resolve(app))];
  const [travelled, travels] = [travelling(before, then), travelling(app, now)];
  return now
    .filter(({ key }) => then.some((old) => old.key === key && old.isWritable))
    .filter(({ key }) => key.startsWith("../") && serverKeyOf(key, travelled) !== serverKeyOf(key, travels))
    .map(({ place, key }) => {
      const fix = serverKeyOf(key, travels) === key ? "Keep a file in it" : "List it in app.dataFolders";
      return {
        path: pathOf(place),
        message: `${key} would move on the server, and the app would start without what it has written there. ${fix}.`,
      };
    });
}

/** The default app's volumes have no settings, and a compose file that takes over may mount them. */
const DEFAULT_APP: ComposeApp = {
  compose: { services: { app: { volumes: ["data:/data", "logs:/logs"] } }, volumes: { data: {}, logs: {} } },
};

/**
 * Refuses an app, or an edit of one, that its servers could not run.
 * @param running The spec that the servers have. A new tenant has none.
 * @param spec With the image that each server was created with, which may be an earlier release's default.
 */
export function composeObjections(running: TenantSpec | undefined, spec: TenantSpec): Problem[] {
  const { app } = spec;
  if (!hasCompose(app)) return [];
  const lost = running ? lostDisks(placementOf(running), placementOf(spec)) : [];
  const oldOf = ({ label }: ServerSpec): ServerSpec | undefined =>
    lost.some((disk) => disk.label === label) ? undefined : running?.servers.find((server) => server.label === label);
  const hosts = spec.servers.filter(({ role }) => runs(role, "app"));
  const kept = hosts.filter((server) => runs(oldOf(server)?.role ?? "vpn", "app"));
  const before = running && (hasCompose(running.app) ? running.app : running.app.image ? undefined : DEFAULT_APP);

  // What the servers run already is let be: an earlier release checked less.
  const onV1 = (each: ComposeApp): Problem[] =>
    problemsOnV1(
      each,
      hosts.flatMap((server) => (server.ssh ? [] : [server])),
    );
  const hasRunOnV1 = before && kept.some((server) => !server.ssh && hasComposeV1(server));
  const tolerated = new Set(hasRunOnV1 ? onV1(before).map(({ path, message }) => path + message) : []);

  const blank = hosts.find((server) => !server.ssh && !server.cloudInit.overlay && !oldOf(server));
  const message = `is external, and the new server ${blank?.label} will not have it. Remove external, and Compose makes it.`;
  return [
    ...onV1(app).filter(({ path, message }) => !tolerated.has(path + message)),
    ...(blank ? externalsOf(resolve(app)).map((place) => ({ path: pathOf(place), message })) : []),
    ...(before && kept.length > 0 ? [...changedVolumes(before, app), ...movedFolders(before, app)] : []),
  ];
}
