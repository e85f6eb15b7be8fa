export type Service = "vpn" | "registry" | "app";

/** In the order in which servers bring up their services. */
export const ROLES = ["vpn", "registry", "edge", "all-in-one", "app"] as const;
export type Role = (typeof ROLES)[number];

const SERVICES: Record<Role, readonly Service[]> = {
  vpn: ["vpn"],
  registry: ["registry"],
  edge: ["vpn", "registry"],
  "all-in-one": ["vpn", "registry", "app"],
  app: ["app"],
};

/** `caddyAdmin` is held by Debian's Caddy from its installation until hiveforge gives it a Caddyfile. */
export const SERVICE_PORTS = { http: 80, https: 443, caddyAdmin: 2019, registry: 5000, app: 8000, vpn: 51820 } as const;

export function servicesOf(role: Role): readonly Service[] {
  return SERVICES[role];
}

export function runs(role: Role, service: Service): boolean {
  return SERVICES[role].includes(service);
}

/** Docker and Caddy go together: whatever runs in a container listens on loopback and is reached over HTTPS. */
export function servesHttps(role: Role): boolean {
  return runs(role, "app") || runs(role, "registry");
}
