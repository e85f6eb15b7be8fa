import { type Service, runs, servicesOf } from "../../spec/roles";
import type { TenantSpec } from "../../spec/types";

const NAMES: Record<Service, string> = { vpn: "the VPN", registry: "the registry", app: "the app" };

/** A warning for each server whose new role lacks a service that it runs. */
export function formerServices(before: TenantSpec | undefined, after: TenantSpec): string[] {
  return after.servers.flatMap(({ label, role }) => {
    const old = before?.servers.find((server) => server.label === label);
    const lost = old ? servicesOf(old.role).filter((service) => !runs(role, service)) : [];
    if (lost.length === 0) return [];
    const names = new Intl.ListFormat("en-GB").format(lost.map((service) => NAMES[service]));
    return (
      `The role ${role} removes ${names} from the server ${label}. The data stays on that disk, where changing the role ` +
      "back finds it, and backups go on including it."
    );
  });
}
