import { domainToUnicode } from "node:url";
import { type Service, runs, servicesOf } from "./roles";
import type { ServerSpec, TenantSpec } from "./types";

type NamedServer = Pick<ServerSpec, "label" | "role">;
type Named<Server = NamedServer> = Pick<TenantSpec, "slug" | "baseDomain"> & { servers: readonly Server[] };

export function domainOf(spec: Pick<TenantSpec, "slug" | "baseDomain">): string {
  return `${spec.slug}.${spec.baseDomain}`;
}

/** The server that holds a service's own name: the first in role order that runs it. */
export function holderOf<Server extends NamedServer>(spec: Named<Server>, service: Service): Server | undefined {
  return spec.servers.find((server) => runs(server.role, service));
}

/** The name at which the tenant's `service` answers, if the tenant has that service. */
export function serviceHost(spec: Named, service: Service): string | undefined {
  const holder = holderOf(spec, service);
  return holder && hostOf(spec, holder, service);
}

/** The name at which one server's `service` answers. */
export function hostOf(spec: Named, server: NamedServer, service: Service): string {
  if (holderOf(spec, service)?.label !== server.label) return `${server.label}.${domainOf(spec)}`;
  return service === "app" ? domainOf(spec) : `${service}.${domainOf(spec)}`;
}

/** Every DNS name that points at a server. */
export function namesOf(spec: Named, server: NamedServer): string[] {
  const names = servicesOf(server.role).map((service) => hostOf(spec, server, service));
  if (holderOf(spec, "app")?.label === server.label) names.push(`*.${domainOf(spec)}`);
  return [...new Set(names)];
}

/** The app's address, or else the registry's. */
export function urlOf(spec: Named): string | null {
  const host = serviceHost(spec, "app") ?? serviceHost(spec, "registry");
  return host === undefined ? null : `https://${host}`;
}

/** Where the app, and then the registry, shows from outside that it works. */
export function healthUrlsOf(spec: TenantSpec): { service: Service; server: ServerSpec; url: string }[] {
  const paths = { app: spec.app.healthPath, registry: "/v2/" };
  return (["app", "registry"] as const).flatMap((service) => {
    const server = holderOf(spec, service);
    return server ? [{ service, server, url: `https://${hostOf(spec, server, service)}${paths[service]}` }] : [];
  });
}

/** The names that an edit takes from one server and gives to another. */
export function movedNames(before: Named, after: Named): { name: string; from: string; to: string }[] {
  return after.servers.flatMap((server) =>
    namesOf(after, server).flatMap((name) => {
      const from = before.servers.find((old) => namesOf(before, old).includes(name))?.label;
      return from === undefined || from === server.label ? [] : [{ name, from, to: server.label }];
    }),
  );
}

/** An international name as people read it, followed by the form that DNS wants. */
export function shownDomain(name: string): string {
  const unicode = domainToUnicode(name);
  return unicode === name ? name : `${unicode} (${name})`;
}
