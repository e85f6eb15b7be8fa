import { serviceHost } from "../spec/hostnames";
import type { TenantSpec } from "../spec/types";
import type { Keyring } from "./keyring";

export interface Credentials {
  /** Only the default app has an admin that hiveforge sets. */
  app?: { url: string; user: string; password: string };
  registry?: { host: string; user: string; password: string };
}

export function credentialsOf(spec: TenantSpec, { secrets }: Keyring): Credentials {
  const app = spec.app.compose || spec.app.image ? undefined : serviceHost(spec, "app");
  const registry = serviceHost(spec, "registry");
  return {
    ...(app && { app: { url: `https://${app}/login`, user: "admin", password: secrets.adminPassword } }),
    ...(registry && { registry: { host: registry, user: spec.registryUser, password: secrets.registryPassword } }),
  };
}
