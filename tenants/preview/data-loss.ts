import { isMapping } from "../../core/data";
import { appCompose } from "../../host/app/definition";
import { movedNames } from "../../spec/hostnames";
import { EXISTING, placementOf } from "../../spec/placement";
import { runs } from "../../spec/roles";
import type { AppSpec, ServerSpec, TenantSpec } from "../../spec/types";
import type { TenantState } from "../stack/state";
import type { Danger, ResourceChange } from "./types";

const LOST = "All data on its disk is lost.";

function lostServers(spec: TenantSpec, state: TenantState): Danger[] {
  const wanted = placementOf(spec).servers;
  return (state.builtPlacement?.servers ?? []).flatMap((old): Danger[] => {
    if (old.cloud === EXISTING) return [];
    const server = old.label;
    const now = wanted.find(({ label }) => label === server);
    if (!now) return [{ kind: "removed", server, message: `The server ${server} is deleted. ${LOST}` }];
    const key = (["cloud", "region", "image"] as const).find((each) => old[each] !== now[each]);
    if (!key) return [];
    const message = `The server ${server} is replaced, as its ${key} changes from ${old[key]} to ${now[key]}. ${LOST}`;
    return [{ kind: "replaced", server, message }];
  });
}

function moves(before: TenantSpec, after: TenantSpec): Danger[] {
  // Under a new base domain every name is new, and a service that moves would not be noticed.
  const names = movedNames({ ...before, baseDomain: after.baseDomain }, after)
    .filter(({ name }) => !name.startsWith("*."))
    .map(({ name, from, to }) => ({ server: from, message: `${name} moves from the server ${from} to ${to}` }));
  const machineOf = (server: ServerSpec): string =>
    server.ssh ? `${server.node ?? server.ssh.host}` : `a new ${server.cloud} instance`;
  const machines = before.servers.flatMap((old) => {
    const now = after.servers.find(({ label }) => label === old.label);
    if (!old.ssh || !now || machineOf(old) === machineOf(now)) return [];
    return [
      { server: old.label, message: `The server ${old.label} moves from ${machineOf(old)} to ${machineOf(now)}` },
    ];
  });
  return [...names, ...machines].map(({ server, message }) => ({
    kind: "moved",
    server,
    message: `${message}, which does not have its data.`,
  }));
}

/** The named volumes that the app mounts, each under the name that Docker knows it by. */
function volumesOf(app: AppSpec): Map<unknown, string> {
  const { services, volumes } = appCompose(app);
  const mounts = Object.values(services).flatMap((service): unknown => (isMapping(service) && service.volumes) || []);
  const sources = mounts.map((mount) => `${isMapping(mount) ? mount.source : `${mount}`.split(":")[0]}`);
  return new Map(
    Object.entries(isMapping(volumes) ? volumes : {})
      .filter(([key]) => sources.includes(key) && /^[\w.-]{1,255}$/.test(key))
      .map(([key, volume]) => [isMapping(volume) && volume.name ? `name ${volume.name}` : key, key]),
  );
}

/** A volume that nothing mounts stays on the disk, but the app starts without it. */
function droppedVolumes(before: TenantSpec, after: TenantSpec): Danger[] {
  const kept = volumesOf(after.app);
  const dropped = [...volumesOf(before.app)].filter(([id]) => !kept.has(id)).map(([, key]) => key);
  const hasApp = ({ servers }: TenantSpec): boolean => servers.some(({ role }) => runs(role, "app"));
  if (dropped.length === 0 || !hasApp(before) || !hasApp(after)) return [];
  const message = `The app starts without the data in these volumes, which it no longer mounts: ${dropped.join(", ")}`;
  return [{ kind: "unmounted", message }];
}

/** What an edit would cost in data. It needs no engine, so it is known for an edit that is refused too. */
export function dangersOf(spec: TenantSpec, state: TenantState): Danger[] {
  const before = state.healthySpec;
  return [...lostServers(spec, state), ...(before ? [...moves(before, spec), ...droppedVolumes(before, spec)] : [])];
}

/** Replacements that only the engine's preview shows: a provider may replace a server for a reason of its own. */
export function unforeseenDangers(resources: readonly ResourceChange[], foreseen: readonly Danger[]): Danger[] {
  return resources
    .filter(({ kind, action }) => kind === "instance" && (action === "replace" || action === "delete"))
    .filter(({ label }) => !foreseen.some(({ kind, server }) => kind !== "moved" && server === label))
    .map(({ action, label }) => ({
      kind: action === "replace" ? "replaced" : "removed",
      server: label,
      message: `The server ${label} is ${action}d. ${LOST}`,
    }));
}

export function destruction(slug: string, state: TenantState): Danger {
  const labels = state.instances.map(({ server }) => server);
  const servers = labels.length > 0 ? `its secrets and all data on these servers: ${labels.join(", ")}` : "its secrets";
  return { kind: "destroyed", message: `No file has the tenant ${slug} any more. Destroying it deletes ${servers}.` };
}
