import type { Problem } from "../../core/errors";
import { holderOf } from "../../spec/hostnames";
import { type TenantPlacement, lostDisks, placementOf } from "../../spec/placement";
import { runs } from "../../spec/roles";
import type { TenantSpec } from "../../spec/types";
import { appImages, isInOwnRegistry } from "./images";

/**
 * Refuses a replacement that deletes the registry's disk while the run still has to pull the app from it.
 * @param running The spec whose images the app's servers hold already.
 */
export function registryObjections(
  before: TenantPlacement,
  running: TenantSpec | undefined,
  spec: TenantSpec,
): Problem[] {
  const lost = lostDisks(before, placementOf(spec));
  const registry = holderOf(spec, "registry");
  if (!registry || !lost.some(({ label, goesFirst }) => goesFirst && label === registry.label)) return [];

  const keepsDisk = (label: string): boolean =>
    before.servers.some((server) => server.label === label && runs(server.role, "app")) &&
    !lost.some((disk) => disk.label === label);
  const appServers = spec.servers.filter(({ role }) => runs(role, "app"));
  const pulled = running && appServers.every(({ label }) => keepsDisk(label)) ? appImages(running) : [];
  const needed = appImages(spec).filter((image) => isInOwnRegistry(spec, image) && !pulled.includes(image));
  if (appServers.length === 0 || needed.length === 0) return [];
  const message =
    `Replacing it deletes the registry that holds ${needed.join(", ")}, so the app could not start afterwards. ` +
    "Back up, replace it with an app image from another registry, run `hiveforge restore --registry-only`, and then " +
    "put the image back in the spec.";
  return [{ path: `servers[${registry.label}]`, message }];
}
