import { sha256Hex } from "../../core/digest";
import { Secret } from "../../core/secret";
import { isWithin } from "../../spec/compose/app-files";
import { type Service, runs, servesHttps } from "../../spec/roles";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { lastingServices } from "../app/compose";
import { appCompose } from "../app/definition";
import { appFiles } from "../app/files";
import { wildcardOf } from "../caddyfile";
import { COMPOSE_PROJECTS, PATHS } from "../paths";
import { type HostFile, type Phase, run, sidePhase } from "../steps";

export const KINDS = ["app", "registry", "vpn", "certificates", "wildcard"] as const;
export type Kind = (typeof KINDS)[number];

/** A file or a folder that is backed up and restored as a whole. */
export interface Place {
  kind: Kind;
  /** The same on every server that has this data. Backups store it, so a change here orphans theirs. */
  name: string;
  path: string;
  /** The read-only mounts in it whose files travel with the compose file. They are the release's, so a restore leaves them. */
  released?: string[];
  /** Set on what a service has left behind that the server's role no longer has. */
  isFormer?: boolean;
}

/** A place as a backup has it. */
export interface StoredPlace extends Place {
  /**
   * The digest of each file that travelled into one of its writable mounts, by its path below `path`. A backup stores
   * these, so that a restore can tell a release's file from one that the app wrote.
   */
  travelled?: Record<string, string>;
}

export interface LeftOut {
  name: string;
  reason: string;
}

export interface Survey {
  places: Place[];
  /** What the services of its former roles have left on the disk. */
  former: Place[];
  /** Those of the places that hold nothing at present. */
  missing: Place[];
  leftOut: LeftOut[];
  /** The app's data that cannot be found, since containers of its are gone. */
  unseen: LeftOut[];
}

interface Container {
  name: string;
  mounts: { type: string; volume: string | null; source: string; target: string; isReadOnly: boolean }[];
}

interface Volume {
  name: string;
  path: string;
  /** Whether its data lies at `path` even while no container runs. */
  isPlain: boolean;
}

export const WILDCARD_LINEAGE = "forge-wildcard";
const CERTBOT = "/etc/letsencrypt";
const ANONYMOUS = /^[0-9a-f]{64}$/;

/** The services that each kind of data goes with. */
export const SERVICES_OF: Record<Kind, readonly Service[]> = {
  app: ["app"],
  registry: ["registry"],
  vpn: ["vpn"],
  certificates: ["app", "registry"],
  wildcard: ["app"],
};

/** The Compose project that writes to this kind of data. */
export function projectOf(kind: Kind): string | undefined {
  return kind === "app" || kind === "registry" ? COMPOSE_PROJECTS[kind] : undefined;
}

const REGISTRY_DATA = { kind: "registry", name: "registry data", path: `${PATHS.registry}/data` } as const;
const VPN_KEY = { kind: "vpn", name: "VPN key", path: PATHS.wireguardKey } as const;
/** No container says any more what a former app had mounted, so its folder is taken as a whole. */
const APP_FOLDER = { kind: "app", name: "the app's folder", path: PATHS.app } as const;

/** Where a former role may have left data, besides the app's volumes. Certificates can be issued again. */
function formerPlaces({ role }: ServerSpec): Place[] {
  return [APP_FOLDER, REGISTRY_DATA, VPN_KEY].filter(({ kind }) => !runs(role, kind));
}

/**
 * Where a restore puts a former app's folder. That lacks the release's files, so the server keeps those that are no data.
 * @param places Of the present app.
 */
export function appFolderOf(spec: TenantSpec, places: readonly Place[]): Place {
  const paths = appFiles({ spec }).map(({ path }) => path);
  const unmounted = paths.filter((file) => !places.some(({ path }) => isWithin(file, path)));
  return { ...APP_FOLDER, released: [...unmounted, ...places.flatMap(({ released = [] }) => released)] };
}

function fixedPlaces(spec: TenantSpec, server: ServerSpec): Place[] {
  const all: [boolean, Kind, string, string][] = [
    [servesHttps(server.role), "certificates", "certificates", "/var/lib/caddy/.local/share/caddy"],
    [wildcardOf(spec, server) !== undefined, "wildcard", "wildcard certificate", CERTBOT],
  ];
  return [
    ...[REGISTRY_DATA, VPN_KEY].filter(({ kind }) => runs(server.role, kind)),
    ...all.flatMap(([applies, kind, name, path]) => (applies ? [{ kind, name, path }] : [])),
  ];
}

export function surveyPhase(spec: TenantSpec, server: ServerSpec): Phase {
  const proof = ({ kind, path }: Place): string => (kind === "wildcard" ? `${path}/live/${WILDCARD_LINEAGE}` : path);
  const paths = fixedPlaces(spec, server).flatMap((place) => [place.kind, proof(place)]);
  const former = formerPlaces(server).flatMap(({ kind, path }) => [kind, path]);
  const steps = [
    runs(server.role, "app")
      ? run("volumes", "backup-survey", "survey_project", COMPOSE_PROJECTS.app)
      : run("former volumes", "backup-survey", "survey_former_app", COMPOSE_PROJECTS.app, PATHS.app),
    run("paths", "backup-survey", "survey_paths", ...paths),
    ...(former.length > 0 ? [run("former paths", "backup-survey", "survey_former_paths", ...former)] : []),
  ];
  return sidePhase("survey", 120, steps);
}

/** Reads the facts of `surveyPhase`. */
export function readSurvey(spec: TenantSpec, server: ServerSpec, facts: Record<string, string>): Survey {
  const all = <T extends { name: string }>(prefix: string): T[] =>
    Object.entries(facts)
      .flatMap(([key, json]) => (key.startsWith(prefix) ? [JSON.parse(json) as T] : []))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  const containers = all<Container>("container:");
  const [volumes, binds] = [volumePlaces(all<Volume>("volume:"), containers), bindPlaces(spec, containers)];
  const fixed = fixedPlaces(spec, server);
  const hasApp = runs(server.role, "app");
  const former = [
    ...(hasApp ? [] : volumes.places),
    ...formerPlaces(server).filter(({ kind }) => `former:${kind}` in facts),
  ];
  return {
    places: [...(hasApp ? [...volumes.places, ...binds.places] : []), ...fixed],
    former: former.map((place) => ({ ...place, isFormer: true })),
    missing: fixed.filter(({ kind }) => `missing:${kind}` in facts),
    leftOut: [...volumes.leftOut, ...binds.leftOut],
    unseen: hasApp ? unseenData(spec, containers) : [],
  };
}

function unseenData({ app }: TenantSpec, containers: Container[]): LeftOut[] {
  const found = containers.map(({ name }) => name.replace(/-\d+$/, ""));
  const gone =
    found.length > 0 ? lastingServices(appCompose(app)).filter((name) => !found.includes(name)) : ["the app"];
  return gone.map((name) => ({
    name: `bind mounts and anonymous volumes of ${name}`,
    reason: "there is no container to find them by",
  }));
}

function volumePlaces(volumes: Volume[], containers: Container[]): Pick<Survey, "places" | "leftOut"> {
  const uses = containers.flatMap(({ name, mounts }) =>
    mounts.map(({ volume, target }) => ({ volume, where: `${name}:${target}` })),
  );
  // Docker names an anonymous volume at random, so it is known by where it is mounted.
  const nameOf = ({ name }: Volume): string =>
    `volume ${(ANONYMOUS.test(name) && uses.find(({ volume }) => volume === name)?.where) || name}`;
  const reason = "it has a driver or a device of its own";
  return {
    places: volumes.flatMap((each) => (each.isPlain ? [{ kind: "app", name: nameOf(each), path: each.path }] : [])),
    leftOut: volumes.flatMap((each) => (each.isPlain ? [] : [{ name: nameOf(each), reason }])),
  };
}

function digestOf({ content, encoding }: HostFile): string {
  return sha256Hex(Buffer.from(content instanceof Secret ? content.reveal() : content, encoding));
}

/** Only a backup needs the digests. A restore goes by those that its backup has. */
export function withDigests(spec: TenantSpec, place: Place): StoredPlace {
  const { path, released = [] } = place;
  const digests = appFiles({ spec })
    .filter((file) => isWithin(file.path, path) && !released.some((each) => isWithin(file.path, each)))
    .map((file) => [file.path.slice(path.length), digestOf(file)] as const);
  return digests.length > 0 ? { ...place, travelled: Object.fromEntries(digests) } : place;
}

function bindPlaces(spec: TenantSpec, containers: Container[]): Pick<Survey, "places" | "leftOut"> {
  const mounts = containers.flatMap((container) => container.mounts).filter(({ type }) => type === "bind");
  const sources = [...new Set(mounts.map(({ source }) => source.replace(/(?<=.)\/+$/, "")))].sort();
  const ours = sources.filter((path) => isWithin(path, PATHS.app));
  const travelling = appFiles({ spec });
  const released = ours.filter(
    (path) =>
      travelling.some((file) => isWithin(file.path, path)) &&
      mounts.every(({ source, isReadOnly }) => isReadOnly || !isWithin(source, path)),
  );
  return {
    places: ours
      .filter((path) => !ours.some((other) => other !== path && isWithin(path, other)))
      .map((path) => ({
        kind: "app",
        name: `bind mount .${path.slice(PATHS.app.length)}`,
        path,
        released: released.filter((each) => isWithin(each, path)),
      })),
    leftOut: sources
      .filter((path) => !ours.includes(path))
      .map((path) => ({ name: `bind mount ${path}`, reason: `it is outside ${PATHS.app}` })),
  };
}
