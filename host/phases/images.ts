import { runs } from "../../spec/roles";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { appImages, isInOwnRegistry, registryOf } from "../app/images";
import { REGISTRY_IMAGE } from "./registry";

export interface ContainerImages {
  /** Those that can be pulled before the tenant serves anything. */
  containerImages: string[];
  /** The app's images that only its tenant can name or pull. */
  leftOut: string[];
}

/** What Compose would pull on these servers, between them. */
export function imagesOf(spec: TenantSpec, servers: readonly ServerSpec[]): ContainerImages {
  const hasApp = servers.some(({ role }) => runs(role, "app"));
  // A plain pull would fetch the server's own platform.
  const app = hasApp ? appImages(spec, ({ build, profiles, platform }) => !build && !profiles && !platform) : [];
  const { localImages = [], registries = [] } = spec.app;
  // An archive's names are not known here, and a registry may hold a stranger's image of the same name.
  const isPublic = (image: string): boolean =>
    !image.includes("$") &&
    !isInOwnRegistry(spec, image) &&
    localImages.length === 0 &&
    !registries.some(({ host }) => host === registryOf(image));
  const registry = servers.some(({ role }) => runs(role, "registry")) ? [REGISTRY_IMAGE] : [];
  return {
    containerImages: [...new Set([...registry, ...app.filter(isPublic)])],
    leftOut: app.filter((image) => !isPublic(image)),
  };
}
