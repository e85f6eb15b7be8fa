import type { ServerSpec, TenantSpec } from "../../spec/types";
import { wildcardOf } from "../caddyfile";
import { domainsOn } from "../domain-records";
import { baselineOf } from "../cloud-init/baseline";
import { shellText } from "../shell";
import { type Phase, file, packages, run, service, sidePhase } from "../steps";
import { type ContainerImages, imagesOf } from "./images";
import { DOMAIN_PACKAGES } from "./domains";
import { wildcardPackages } from "./wildcard";

const BAKE_SECONDS = 1800;
const SEAL_SECONDS = 300;
const APT_WRAPPER = "/usr/local/lib/forge/baked-apt";
const WRAPPER_SETTING = `system_info:\n  apt_get_wrapper: { enabled: true, command: ${APT_WRAPPER} }\n`;

/** Makes no user, and leaves the file without which nothing is sealed. */
export const BUILDER_USER_DATA = `#cloud-config
disable_root: false
users: []
bootcmd:
  - install -D /dev/null /run/forge/builder
`;

/** All that a builder learns of a tenant. */
export interface Recipe extends ContainerImages {
  packages: string[];
}

/** What these servers would fetch, between them. */
export function recipeOf(spec: TenantSpec, servers: readonly ServerSpec[]): Recipe {
  const names = servers.flatMap((server) => [
    ...baselineOf({ spec, server }).packages,
    ...(wildcardOf(spec, server) ? wildcardPackages(spec) : []),
    ...(domainsOn(spec, server).length > 0 ? DOMAIN_PACKAGES : []),
  ]);
  return { packages: [...new Set(names)], ...imagesOf(spec, servers) };
}

export function bakePhase(recipe: Recipe): Phase {
  return sidePhase("bake", BAKE_SECONDS, [
    run("cloud-init", "bake", "await_builder"),
    run("os", "ready", "require_supported_os"),
    run("apt-get update", "apt", "update_lists"),
    run("apt-get dist-upgrade", "apt", "upgrade_system"),
    packages(recipe.packages),
    run("apt-get autoremove", "apt", "remove_unused"),
    ...(recipe.containerImages.length > 0 ? [service("docker", "restart", ["docker", "info"])] : []),
    ...recipe.containerImages.map((image) => run(`image ${image}`, "bake", "ensure_public_image", image)),
    file(APT_WRAPPER, "0755", shellText("installed/baked-apt")),
    file("/etc/cloud/cloud.cfg.d/99-forge-baked.cfg", "0644", WRAPPER_SETTING),
    run("stamp", "bake", "stamp_image", APT_WRAPPER),
  ]);
}

/** No login is possible after its first step, so the check is part of the same phase. */
export function sealPhase(): Phase {
  return sidePhase("seal", SEAL_SECONDS, [run("seal", "seal", "seal_disk"), run("sealed", "seal", "require_sealed")]);
}
