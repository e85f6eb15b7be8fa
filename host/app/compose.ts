import { escapeInJson, mapValues } from "../../core/data";
import { publishedPort } from "../../spec/compose";
import { literal } from "../../spec/compose/server-form";
import { SERVICE_PORTS } from "../../spec/roles";

export { literal };

export type Data = Record<string, unknown>;

export interface Compose extends Data {
  services: Record<string, Data>;
}

const LOG_LIMITS = { driver: "json-file", options: { "max-size": "10m", "max-file": "3" } };

/** A compose file that v1 and v2 both read, whose services restart, bound their logs and keep port 8000 on loopback. */
export function withDefaults(compose: Data): Compose {
  // v1 refuses `name`, and wants one `version` in both files; the project's name is ours in any case.
  const { version, name, ...rest } = compose;
  const services = Object.entries((compose.services ?? {}) as Record<string, Data | null>);
  const jobs = awaitedJobs(services.map(([, service]) => service ?? {}));
  const completed = services.map(([name, service]) => [name, withServiceDefaults(service ?? {}, jobs.has(name))]);
  return { ...rest, services: Object.fromEntries(completed) as Compose["services"] };
}

/** The services that should have a container at all times. */
export function lastingServices(compose: Compose): string[] {
  return Object.entries(compose.services)
    .filter(([, service]) => service.restart !== undefined && service.restart !== "no")
    .filter(([, service]) => !service.profiles && service.scale !== 0 && dataAt(service, "deploy").replicas !== 0)
    .map(([name]) => name);
}

/** A release pulls every image before it touches a container, so Compose itself must pull none. */
export function withoutPullPolicies(compose: Compose): Compose {
  const hide = ({ pull_policy: policy, ...service }: Data): Data => ({ ...service, "x-pull-policy": policy });
  return { ...compose, services: mapValues(compose.services, hide) };
}

/** Whether Caddy sends the site's visitors to this service. */
export function publishesApp({ ports }: Data): boolean {
  return Array.isArray(ports) && ports.some((port) => publishedPort(port) === SERVICE_PORTS.app);
}

/** JSON is YAML that both versions read alike, once the characters that YAML forbids or folds are escaped. */
export function composeText(compose: Data | string): string {
  return `${escapeInJson(JSON.stringify(compose, null, 2), /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g)}\n`;
}

function withServiceDefaults(service: Data, isJob: boolean): Data {
  const filled = { ...service };
  // YAML 1.1 reads a bare `no` as false.
  if (service.restart === false) filled.restart = "no";
  if (!dataAt(service, "deploy").restart_policy) filled.restart ??= defaultRestart(service, isJob);
  filled.logging ??= LOG_LIMITS;
  if (Array.isArray(service.ports)) filled.ports = [...new Set(service.ports.map(onLoopback))];
  return filled;
}

/** Any service but the web service may be a job, which must not run again once it has exited with 0. */
function defaultRestart(service: Data, isAwaited: boolean): string {
  return isAwaited ? "no" : publishesApp(service) ? "unless-stopped" : "on-failure";
}

/** The services that another waits to see finished, such as a migration. */
function awaitedJobs(services: readonly Data[]): Set<string> {
  const awaited = services.flatMap((service) => Object.entries(dataAt(service, "depends_on")));
  return new Set(
    awaited.filter(([, how]) => (how as Data)?.condition === "service_completed_successfully").map(([name]) => name),
  );
}

function onLoopback(port: unknown): unknown {
  const published = `${SERVICE_PORTS.app}`;
  if (typeof port === "string") {
    const [, host, target] = /^(?:.*:)?(\d+):([^:]+)$/.exec(port.trim()) ?? [];
    return host === published ? `127.0.0.1:${published}:${target}` : port;
  }
  const long = (port ?? {}) as Data;
  if (String(long.published) !== published) return port;
  return `127.0.0.1:${published}:${String(long.target)}/${String(long.protocol ?? "tcp")}`;
}

function dataAt(data: Data, key: string): Data {
  return (data[key] ?? {}) as Data;
}
