import { isAbsent, isMapping, type Mapping, mapValues, pathTo } from "../core/data";
import type { Reader } from "./reader";
import { SERVICE_PORTS } from "./roles";

const PATH = "app.compose";
const ALONE = "is not supported, as only this one file travels to the server.";
const CADDY_PORTS: readonly number[] = [SERVICE_PORTS.http, SERVICE_PORTS.https, SERVICE_PORTS.caddyAdmin];

const NEEDS_OTHER_FILES = {
  build: "Push the image to a registry, and name it in image.",
  env_file: "Move its values to app.env or app.secretEnv.",
  extends: "Copy the settings in, or share them with a YAML anchor.",
};

/** The one TCP port of the host that an entry of a service's `ports` takes, in the short or the long syntax. */
export function publishedPort(entry: unknown): number | undefined {
  const published = isMapping(entry)
    ? (entry.protocol ?? "tcp") === "tcp" && /^(\d+)$/.exec(String(entry.published))
    : /(?:^|:)(\d+):\d+(?:\/tcp)?$/.exec(String(entry).trim());
  return published ? Number(published[1]) : undefined;
}

/** Compose v2 takes a bare `3.8` or `true` in these places as text. v1, which Debian 12 has, refuses the file. */
export function quoteForComposeV1(compose: Mapping): Mapping {
  const quoted = structuredClone(compose);
  if (typeof quoted.version === "number") quoted.version = String(quoted.version);
  for (const service of Object.values(isMapping(quoted.services) ? quoted.services : {})) {
    if (isMapping(service) && isMapping(service.environment)) {
      service.environment = mapValues(service.environment, (value) =>
        typeof value === "boolean" ? String(value) : value,
      );
    }
  }
  return quoted;
}

export function checkCompose(compose: Mapping, reader: Reader): void {
  if (!isAbsent(compose.include)) reader.report(`${PATH}.include`, `${ALONE} Copy those services in.`);
  for (const kind of ["configs", "secrets"]) checkOwnFiles(compose[kind], `${PATH}.${kind}`, reader);

  const services = Object.entries(isMapping(compose.services) ? compose.services : {});
  if (services.length === 0) {
    reader.report(`${PATH}.services`, "is required. List at least one service under it, each with an image.");
    return;
  }
  const fronts = services
    .filter(([name, service]) => checkService(name, service, reader).includes(SERVICE_PORTS.app))
    .map(([name]) => pathTo("", name));
  if (fronts.length === 0) {
    const advice = `Add ports: ["${SERVICE_PORTS.app}:PORT"] to the one that serves the site.`;
    reader.report(PATH, `no service publishes host port ${SERVICE_PORTS.app}, where Caddy sends visitors. ${advice}`);
  } else if (fronts.length > 1) {
    reader.report(PATH, `${fronts.join(" and ")} each publish host port ${SERVICE_PORTS.app}. Leave it to one.`);
  }
}

/** Returns the host ports that the service publishes. */
function checkService(name: string, given: unknown, reader: Reader): number[] {
  const path = pathTo(`${PATH}.services`, name);
  const service = isMapping(given) ? given : {};
  if (!/^[a-z0-9][\w.-]*$/i.test(name)) reader.report(path, 'must be named with letters, digits, "_", "." and "-".');
  for (const [key, advice] of Object.entries(NEEDS_OTHER_FILES)) {
    if (!isAbsent(service[key])) reader.report(`${path}.${key}`, `${ALONE} ${advice}`);
  }
  if (typeof service.image !== "string" || service.image.trim() === "") {
    reader.report(`${path}.image`, "is required. Name an image that the server can pull, such as nginx:1.27.");
  }
  const ports = reader.items(service.ports, `${path}.ports`, Infinity).flatMap(([entry]) => publishedPort(entry) ?? []);
  for (const port of ports.filter((port) => CADDY_PORTS.includes(port))) {
    reader.report(`${path}.ports`, `host port ${port} is Caddy's. Publish the site on ${SERVICE_PORTS.app} instead.`);
  }
  return ports;
}

function checkOwnFiles(entries: unknown, path: string, reader: Reader): void {
  for (const [name, entry] of Object.entries(isMapping(entries) ? entries : {})) {
    if (isMapping(entry) && typeof entry.file === "string" && !entry.file.startsWith("/")) {
      reader.report(`${pathTo(path, name)}.file`, `${ALONE} Use app.secretEnv, or a full path on the server.`);
    }
  }
}
