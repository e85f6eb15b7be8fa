import { serviceHost } from "../spec/hostnames";
import type { TenantSpec } from "../spec/types";
import { isCtfd } from "./app/definition";
import type { Keyring } from "./keyring";

export interface Credentials {
  /** Only CTFd has an admin that hiveforge sets. */
  app?: { url: string; user: string; password: string };
  registry?: { host: string; user: string; password: string };
}

export function credentialsOf(spec: TenantSpec, { secrets }: Keyring): Credentials {
  const app = isCtfd(spec.app) ? serviceHost(spec, "app") : undefined;
  const registry = serviceHost(spec, "registry");
  return {
    ...(app && { app: { url: `https://${app}/login`, user: "admin", password: secrets.adminPassword } }),
    ...(registry && { registry: { host: registry, user: spec.registryUser, password: secrets.registryPassword } }),
  };
}
