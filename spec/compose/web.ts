/** Which service of a compose file gets the site's visitors, and on which port. */
import { type Mapping, pathTo } from "../../core/data";
import type { Problem } from "../../core/errors";
import { publishedPort } from "../compose";
import { nearest } from "../reader";
import { SERVICE_PORTS } from "../roles";
import { entriesOf, listOf } from "./places";
import { covers, isOnly, portsOf, type ServicePort } from "./published-ports";
import type { ComposeApp } from "./variables";

export interface Web {
  service: string;
  port: number;
  /** The indexes in the service's `ports` that hiveforge's own entry replaces. */
  replaced: number[];
  /** The file publishes host port 8000 itself, and its ports are left as they are written. */
  isAsWritten: boolean;
}

/** Ports that answer something other than plain HTTP. One of them is taken only if `app.port` names it. */
const NOT_HTTP = [21, 22, 25, 53, 443, 1433, 1883, 3306, 5432, 5672, 6379, 8443, 9092, 11211, 25565, 27017];

const shown = (names: Iterable<string>): string => [...names].map((name) => pathTo("", name)).join(", ");

function only<T>(items: readonly T[]): T | undefined {
  return new Set(items).size === 1 ? items[0] : undefined;
}

/** @param resolved The compose file with its variables filled in. */
export function findWeb(app: ComposeApp, resolved: Mapping): Web | Problem {
  const services = new Map(entriesOf(resolved, "services"));
  const ports = portsOf(resolved);
  const tcp = ports.filter(({ protocol }) => protocol === "tcp");
  const exposed = (name: string): number[] =>
    listOf(services.get(name)?.expose).flatMap((entry) => Number(/^(\d+)(\/tcp)?$/.exec(String(entry))?.[1]) || []);

  if (app.service === undefined && app.port === undefined) {
    const written = asWritten(app.compose, tcp);
    if (written) return written;
  }
  const on = (port: number): ServicePort[] => tcp.filter(({ host }) => isOnly(host, port));
  const owners = (found: ServicePort[]): string[] => found.map(({ service }) => service);
  const { port: named } = app;
  const service =
    app.service ??
    (named === undefined
      ? (only(owners(on(SERVICE_PORTS.app))) ?? only(owners(tcp)))
      : (only([...services.keys()]) ??
        only([
          ...owners(tcp.filter(({ target }) => covers(target, named))),
          ...[...services.keys()].filter((name) => exposed(name).includes(named)),
        ])));
  if (service === undefined) {
    const offered = new Set([...tcp.map(({ target }) => target.from), ...[...services.keys()].flatMap(exposed)]);
    if (named !== undefined && offered.size > 0 && !offered.has(named)) {
      const message = `is ${named}, but the compose file's containers listen on ${[...offered].join(", ")}. Give one of those, or set app.service too.`;
      return { path: "app.port", message };
    }
    const keys = named === undefined ? "Name it here, and its container's port in app.port" : "Name it here";
    const message = `is required, as the compose file's ports do not tell which service serves the site. ${keys}. The services are: ${shown(services.keys())}.`;
    return { path: "app.service", message };
  }
  if (!services.has(service)) {
    const near = nearest(service, [...services.keys()]);
    const advice = near ? `Did you mean "${shown([near])}"?` : `Use one of: ${shown(services.keys())}.`;
    return { path: "app.service", message: `is no service of the compose file. ${advice}` };
  }

  const own = tcp.filter((port) => port.service === service);
  const targets = (found: ServicePort[]): number[] =>
    found.filter((port) => port.service === service).flatMap(({ target }) => [target.from, target.to]);
  const offered = own.length > 0 ? targets(own) : exposed(service);
  const port = named ?? only(targets(on(SERVICE_PORTS.app))) ?? only(offered);
  if (port === undefined || (named === undefined && NOT_HTTP.includes(port))) {
    const has = offered.length > 0 ? `has ${[...new Set(offered)].join(", ")}` : "publishes none";
    const other = app.service === undefined ? " If another service serves the site, set app.service too." : "";
    const message = `is required. Give the container's port on which ${shown([service])} answers plain HTTP: it ${has}.${other}`;
    return { path: "app.port", message };
  }
  const isReplaced = ({ host, target, protocol }: ServicePort): boolean =>
    (protocol === "tcp" && isOnly(target, port)) ||
    [SERVICE_PORTS.http, SERVICE_PORTS.https].some((caddys) => isOnly(host, caddys));
  const replaced = ports.filter((each) => each.service === service && isReplaced(each)).map(({ index }) => index);
  return { service, port, replaced, isAsWritten: false };
}

function asWritten(compose: Mapping, tcp: readonly ServicePort[]): Web | Problem | undefined {
  const fronts = entriesOf(compose, "services").flatMap(([service, { ports }]) => {
    const replaced = listOf(ports).flatMap((entry, index) => (publishedPort(entry) === SERVICE_PORTS.app ? index : []));
    return replaced.length > 0 ? [{ service, replaced }] : [];
  });
  const [front, second] = fronts;
  if (second) {
    const names = fronts.map(({ service }) => shown([service])).join(" and ");
    return { path: "app.compose", message: `${names} each publish host port ${SERVICE_PORTS.app}. Leave it to one.` };
  }
  if (!front) return undefined;
  const entry = tcp.find(({ service, index }) => service === front.service && index === front.replaced[0]);
  return { ...front, port: entry?.target.from ?? SERVICE_PORTS.app, isAsWritten: true };
}

export function webOf(app: ComposeApp, resolved: Mapping): Web | undefined {
  const found = findWeb(app, resolved);
  return "service" in found ? found : undefined;
}

/** What the services publish, apart from the site. */
export function otherPorts(resolved: Mapping, web: Web | undefined): ServicePort[] {
  return portsOf(resolved).filter(({ service, index }) => service !== web?.service || !web.replaced.includes(index));
}
