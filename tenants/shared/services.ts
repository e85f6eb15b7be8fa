/** The services that `logs` and `exec` can name. */
import { InputError } from "../../core/errors";
import { appCompose } from "../../host/app/definition";
import { COMPOSE_PROJECTS } from "../../host/paths";
import { runs, servesHttps } from "../../spec/roles";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { chooseServer } from "../logins";
import type { TenantState } from "../stack/state";

export interface TenantService {
  name: string;
  server: ServerSpec;
  /** Its Compose project and its name there. Caddy runs in no container. */
  container?: { project: string; service: string };
}

/** After an edit that failed, a server may run the services of the last healthy spec or those of the latest. */
function allServices(state: TenantState, latest: TenantSpec): TenantService[] {
  const specs = [latest, state.healthySpec ?? latest];
  const ofApp = [...new Set(specs.flatMap(({ app }) => Object.keys(appCompose(app).services)))];
  const own = (name: string): string => (ofApp.includes(name) ? `forge:${name}` : name);
  const listed = specs.flatMap(({ servers }) => servers);
  const servers = listed.filter((server) => server === listed.find(({ label }) => label === server.label));
  return servers.flatMap((server) => {
    const inProject = (project: string, service: string, name = service): TenantService[] => [
      { name, server, container: { project, service } },
    ];
    return [
      ...(runs(server.role, "app") ? ofApp.flatMap((name) => inProject(COMPOSE_PROJECTS.app, name)) : []),
      ...(runs(server.role, "registry") ? inProject(COMPOSE_PROJECTS.registry, "registry", own("registry")) : []),
      ...(servesHttps(server.role) ? [{ name: own("caddy"), server }] : []),
    ];
  });
}

/** The services of this name on this server, where either may be left open. There is at least one. */
export function findServices(
  state: TenantState,
  spec: TenantSpec,
  { service, server }: { service?: string; server?: string },
): TenantService[] {
  const all = allServices(state, spec);
  const onServer = all.filter((each) => server === undefined || each.server.label === server);
  if (onServer.length === 0) {
    const where = server === undefined ? spec.slug : chooseServer(spec, server).label;
    throw InputError.at(server === undefined ? "tenant" : "server", `${where} runs neither an app nor a registry.`);
  }
  const found = onServer.filter(({ name }) => service === undefined || name === service);
  if (found.length > 0) return found;
  const names = [...new Set(onServer.map(({ name }) => name))].join(", ");
  throw InputError.at("service", `${server ?? spec.slug} has no service "${service}". It has: ${names}.`);
}
