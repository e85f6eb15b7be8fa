import { isSecretName } from "../../spec/compose/file-secrets";
import { isUnknown } from "../../spec/compose/interpolation";
import { variablesOf } from "../../spec/compose/variables";
import { serviceHost } from "../../spec/hostnames";
import type { TenantSpec } from "../../spec/types";
import type { Data } from "./compose";
import { appCompose } from "./definition";

const VARIABLE = /\$\{(\w+)(?::?-([^}]*)|:?\?[^}]*)?\}|\$(\w+)/g;

/** The app's images as Compose would read them. A variable stays as it is written unless its value is known and no secret. */
export function appImages(spec: TenantSpec, isWanted: (service: Data) => boolean = () => true): string[] {
  const { env, secretEnv } = spec.app;
  const registry = serviceHost(spec, "registry");
  const ofRegistry = registry && { REGISTRY_HOST: registry, REGISTRY_USER: spec.registryUser };
  const { given, dotEnv } = variablesOf(spec.app);
  const ofDotEnv = [...dotEnv.entries]
    .filter(([name, { value }]) => given(name) === undefined && !isUnknown(value) && !isSecretName(name))
    .map(([name, { value }]) => [name, value] as const);
  const values = new Map([...ofDotEnv, ...Object.entries({ TIER: spec.tier, ...ofRegistry, ...env })]);
  const fill = (whole: string, braced?: string, fallback?: string, bare?: string): string => {
    const name = braced ?? bare ?? "";
    const isSecret = Object.hasOwn(secretEnv, name) || (dotEnv.entries.has(name) && !values.has(name));
    return isSecret ? whole : values.get(name) || (fallback ?? whole);
  };
  const images = Object.values(appCompose(spec.app).services)
    .filter((service) => typeof service.image === "string" && isWanted(service))
    .map(({ image }) => String(image).replace(VARIABLE, fill));
  return [...new Set(images)];
}

/** The host that Docker asks for an image. */
export function registryOf(image: string): string {
  return /^([^/]*[.:][^/]*|localhost)\//.exec(image)?.[1] ?? "docker.io";
}

export function isInOwnRegistry(spec: TenantSpec, image: string): boolean {
  return image.split("/")[0] === serviceHost(spec, "registry");
}
