/** Refuses all that a server's Compose would refuse or misread, by its key, before there is a server. */
import { isAbsent, type Mapping, pathTo } from "../../core/data";
import { isDelegating } from "../delegation";
import type { Reader } from "../reader";
import { type Role, runs, SERVICE_PORTS } from "../roles";
import type { TlsSpec } from "../types";
import { checkConsistency, hasProfile, replicasOf } from "./consistency";
import { checkHostPorts } from "./host-ports";
import { entriesOf, listOf, mappingOf, mapScalars, pathOf, type Report, valueAt } from "./places";
import { checkSchema } from "./schema-check";
import { problemsOnV1 } from "./v1";
import { checkValues } from "./values";
import { checkEnvFiles, checkVariables } from "./variable-check";
import { type ComposeApp, resolve, standardLookup, variablesOf } from "./variables";
import { findWeb, type Web } from "./web";

interface Tenant {
  sshPort?: number;
  servers: readonly { role?: Role; label?: string; image?: string }[];
  tls?: Partial<TlsSpec>;
}

/** Several checks compare each item of a list, or each service, with every other. */
const MAX_ITEMS = 1000;
const MAX_PROBLEMS = 100;

const NOT_SUPPORTED = {
  extends: "Copy the settings in, or share them with a YAML anchor.",
  label_file: "Copy its labels into labels.",
};

export function checkCompose(given: ComposeApp, { sshPort, servers, tls = {} }: Tenant, reader: Reader): void {
  const start = reader.problems.length;
  const said = new Set<string>();
  const report: Report = (place, message) => {
    const path = pathOf(place);
    const isRepeat = said.has(path) && !/\.env: |: line \d/.test(message);
    if (!isRepeat && reader.problems.length - start < MAX_PROBLEMS) reader.report(path, message);
    said.add(path);
  };
  if (!checkOutline(given.compose, report)) return;

  const app = { ...given, compose: asChecked(given.compose) };
  const variables = variablesOf(app, standardLookup(servers.some(({ role }) => !role || runs(role, "registry"))));
  const resolved = resolve(app, variables.forCompose);
  checkVariables(app.compose, variables, report);
  let isWellFormed = true;
  checkSchema(resolved, "v2", (place, message) => {
    isWellFormed = false;
    report(place, message);
  });
  checkValues(resolved, report);
  checkEnvFiles(app, resolved, variables, report);
  if (!isWellFormed) return;

  checkConsistency(resolved, report);
  const found = findWeb(app, resolved);
  const web = "service" in found ? found : undefined;
  const hasBadPorts = [...said].some((path) => /\.ports\[/.test(path));
  if ("path" in found && !hasBadPorts) reader.report(found.path, found.message);
  if (web) checkWeb(web, resolved, report);
  const hosts = servers.filter(({ role }) => role && runs(role, "app"));
  checkHostPorts(resolved, web, { sshPort, servers: hosts, answersDns: isDelegating(tls) }, report);
  for (const { path, message } of problemsOnV1(given, hosts).slice(0, MAX_PROBLEMS)) {
    if (!said.has(path) && (web || !/\.ports\[/.test(path))) reader.report(path, message);
  }
}

/** Says whether the rest can be checked. */
function checkOutline(compose: Mapping, report: Report): boolean {
  if (!isAbsent(compose.include)) report(["include"], "is not supported. Copy those services in.");
  const services = entriesOf(compose, "services");
  if (services.length === 0)
    report(["services"], "is required. List at least one service under it, each with an image.");
  for (const [name, service] of services) {
    const place = ["services", name];
    if (!/^[a-z0-9][\w.-]*$/i.test(name)) report(place, 'must be named with letters, digits, "_", "." and "-".');
    for (const [key, advice] of Object.entries(NOT_SUPPORTED)) {
      if (!isAbsent(service[key])) report([...place, key], `is not supported. ${advice}`);
    }
    if (String(service.image ?? "").trim() !== "" || !isAbsent(service.extends)) continue;
    if (isAbsent(service.build)) {
      report([...place, "image"], "is required. Name an image that the server can pull, such as nginx:1.27.");
    } else {
      const how = 'Add image: REGISTRY/NAME:TAG beside it, and run "docker compose build --push". build may then stay.';
      report([...place, "build"], `cannot stand alone, as the server builds nothing. ${how}`);
    }
  }

  let ports = 0;
  let isSmall = services.length <= MAX_ITEMS;
  mapScalars(compose, (_, place) => {
    if (place[2] === "ports" && (place.length === 4 || place[4] === "target")) ports++;
    if (place.some((step) => typeof step === "number" && step >= MAX_ITEMS)) isSmall = false;
  });
  isSmall &&= ports <= MAX_ITEMS;
  if (!isSmall) report([], `has more than ${MAX_ITEMS} services, ports, or items in one list. Use fewer.`);
  return services.length > 0 && isSmall;
}

/** Without what has been reported, and what hiveforge drops or fills in. */
function asChecked({ name, version, include, ...compose }: Mapping): Mapping {
  const services = entriesOf(compose, "services").map(([name, settings]) => {
    const { build, extends: _, label_file, ...service } = settings;
    if (service.restart === false || service.restart === null) delete service.restart;
    if (service.logging === null) delete service.logging;
    // The server gets a `build` that has no value.
    return [name, build === null ? { ...service, build } : service];
  });
  return { ...compose, ...(include === null && { include }), services: Object.fromEntries(services) };
}

function checkWeb({ service: name, port, isAsWritten }: Web, compose: Mapping, report: Report): void {
  const service = mappingOf(valueAt(compose, ["services", name]));
  const place = ["services", name];
  const serves = `and ${pathTo("", name)} serves the site`;
  if (hasProfile(service)) report([...place, "profiles"], `keeps the service from starting, ${serves}. Remove it.`);
  if (!Number.isNaN(replicasOf(service)) && replicasOf(service) !== 1) {
    const key = service.scale === undefined ? ["deploy", "replicas"] : ["scale"];
    report(
      [...place, ...key],
      `must be 1, as one container gets the site's port. For more, add servers with the role app.`,
    );
  }
  const mode = String(service.network_mode ?? "");
  const listensItself = mode === "host" && isAsWritten && port === SERVICE_PORTS.app;
  if (/^(host$|none$|service:|container:)/.test(mode) && !listensItself)
    report([...place, "network_mode"], `lets no port be published, ${serves}. Remove it.`);
  const networks = Array.isArray(service.networks)
    ? listOf(service.networks)
    : Object.keys(mappingOf(service.networks));
  const isInternal = (key: unknown): boolean =>
    String(valueAt(compose, ["networks", String(key), "internal"])) === "true";
  if (!mode && (networks.length > 0 ? networks : ["default"]).every(isInternal))
    report(
      [...place, "networks"],
      `are all internal, which lets no port be published, ${serves}. Add one that is not.`,
    );
}
