/** What the parts of a compose file say of each other. The file has passed the schema, and has its variables filled in. */
import { posix } from "node:path";
import { isAbsent, isMapping, type Mapping, pathTo, repeats } from "../../core/data";
import { nearest } from "../reader";
import { isUnknown } from "./interpolation";
import { mountOf, sourceOf } from "./mounts";
import { entriesOf, isTrue, listOf, mappingOf, type Place, type Report, valueAt } from "./places";
import { portOf } from "./published-ports";

export const isExternal = ({ external }: Mapping): boolean => isMapping(external) || isTrue(external);

export const hasProfile = ({ profiles }: Mapping): boolean => listOf(profiles).length > 0;

export const replicasOf = (service: Mapping): number =>
  Number(service.scale ?? valueAt(service, ["deploy", "replicas"]) ?? 1);

/** The names in a key that may be a list or a mapping, each with the step that leads to it. */
function namesIn(value: unknown): [step: string | number, name: string][] {
  if (Array.isArray(value)) return value.map((name, index) => [index, String(name)]);
  return Object.keys(mappingOf(value)).map((name) => [name, name]);
}

function advice(name: string, known: string[], otherwise: string): string {
  const near = known.length > 0 ? nearest(name, known) : undefined;
  return near ? `Did you mean "${pathTo("", near)}"?` : otherwise;
}

export function checkConsistency(compose: Mapping, report: Report): void {
  const services = entriesOf(compose, "services");
  for (const [name, service] of services) {
    const here: Report = (place, message) => report(["services", name, ...place], message);
    checkDeclared(compose, service, here);
    checkMounts(service, here);
    checkSettings(service, here);
    checkLimits(service, here);
  }
  checkDependencies(new Map(services), report);
  const containerName = ([, service]: [string, Mapping]): string | undefined =>
    service.container_name && !isUnknown(service.container_name) && !hasProfile(service)
      ? String(service.container_name)
      : undefined;
  for (const [[name], [first]] of repeats(services, containerName)) {
    report(["services", name, "container_name"], `is also that of ${pathTo("", first)}. Change one.`);
  }
  checkResources(compose, report);
}

function checkDeclared(compose: Mapping, service: Mapping, report: Report): void {
  const need = (kind: string, name: string, place: Place): void => {
    const declared = mappingOf(compose[kind]);
    if (isUnknown(name) || (kind === "networks" && name === "default")) return;
    if (!Object.hasOwn(declared, name)) {
      const path = kind === "volumes" ? ' A path beside the file starts with "./".' : "";
      const fix = advice(name, Object.keys(declared), `Add it there.${path}`);
      report(place, `"${pathTo("", name)}" is not under the file's top-level ${kind}. ${fix}`);
    } else if (/^(secrets|configs)$/.test(kind) && isExternal(mappingOf(declared[name]))) {
      report(place, "is external, which needs a swarm, and the server is in none. Give it a file.");
    }
  };
  for (const [step, name] of namesIn(service.networks)) need("networks", name, ["networks", step]);
  for (const kind of ["secrets", "configs"]) {
    listOf(service[kind]).forEach((entry, index) => need(kind, sourceOf(entry), [kind, index]));
  }
  listOf(service.volumes).forEach((entry, index) => {
    const { type, source } = mountOf(entry);
    if (type === "volume" && source && !faultOfMount(entry)) need("volumes", source, ["volumes", index]);
  });
}

const MOUNT_OPTION = /^(ro|rw|z|Z|nocopy|cached|delegated|consistent|r?(private|shared|slave))$/;

function faultOfMount(entry: unknown): string | undefined {
  const { type, source, target } = mountOf(entry);
  if (typeof entry === "string") {
    if (isUnknown(entry)) return undefined;
    const [, , options, more] = entry.split(":");
    if (/^[a-z]:/i.test(entry))
      return "starts with one letter and a colon, which Compose takes for a Windows drive. Use a longer name, or a relative path.";
    if (more !== undefined || entry.split(":").includes(""))
      return "must be SOURCE:TARGET, perhaps with :ro. Check its colons, and any variable in it.";
    if (options?.split(",").some((option) => !MOUNT_OPTION.test(option)))
      return 'ends in an option that Docker does not have. Use "ro" or "rw".';
  }
  if (!target.startsWith("/") && !isUnknown(target)) return 'needs a path in the container that starts with "/".';
  if (type === "bind" && !source) return "needs a source. Give the path to mount.";
  return type === "tmpfs" && source ? "is a tmpfs, which has no source. Remove the source." : undefined;
}

export const targetOf = (entry: unknown): string => posix.normalize(`${mountOf(entry).target}/`);

function checkMounts(service: Mapping, report: Report): void {
  listOf(service.volumes).forEach((entry, index) => {
    const fault = faultOfMount(entry);
    if (fault) report(["volumes", index], fault);
  });
}

function checkSettings(service: Mapping, report: Report): void {
  listOf(service.ports).forEach((entry, index) => {
    const parts = isMapping(entry) ? Object.values(entry) : [entry];
    if (portOf(entry) || parts.some(isUnknown)) return;
    report(["ports", index], 'must be [ADDRESS:][HOST_PORT:]PORT[/udp] with ports from 1 to 65535, such as "8080:80".');
  });
  if (service.network_mode && namesIn(service.networks).length > 0)
    report(["network_mode"], "cannot be given with networks. Keep one.");
  if (/^(service|container):/.test(String(service.network_mode)) && listOf(service.ports).length > 0)
    report(["ports"], "cannot be published from another container's network. Move them to that service.");
  const test = valueAt(service, ["healthcheck", "test"]);
  if (Array.isArray(test) && test.length > 0 && !/^(CMD|CMD-SHELL|NONE)$/.test(String(test[0])))
    report(["healthcheck", "test"], "must start with CMD, CMD-SHELL or NONE. Put CMD before the program.");
  for (const [name, limit] of Object.entries(mappingOf(service.ulimits))) {
    const { soft, hard } = mappingOf(limit);
    if (Number(hard) >= 0 && Number(soft) > Number(hard)) report(["ulimits", name], "has soft above hard. Lower soft.");
  }
  listOf(service.devices).forEach((entry, index) => {
    if (isMapping(entry) && !entry.target)
      report(["devices", index, "target"], "is required. Give the path in the container.");
  });
  for (const place of [["gpus"], ["deploy", "resources", "reservations", "devices"]]) {
    listOf(valueAt(service, place)).forEach((entry, index) => {
      const { count, device_ids: ids } = mappingOf(entry);
      if (count !== undefined && ids !== undefined)
        report([...place, index], "has both count and device_ids. Keep one.");
    });
  }
  listOf(valueAt(service, ["develop", "watch"])).forEach((entry, index) => {
    const { path, action, target } = mappingOf(entry);
    if (!path || (!target && action !== "rebuild" && action !== "restart"))
      report(["develop", "watch", index], "needs a path and a target. Add them, or remove develop.");
  });
}

/** A key of the service, and the place under `deploy` that says the same. */
const SAID_TWICE = {
  cpus: ["resources", "limits", "cpus"],
  mem_limit: ["resources", "limits", "memory"],
  mem_reservation: ["resources", "reservations", "memory"],
  pids_limit: ["resources", "limits", "pids"],
  scale: ["replicas"],
};

function amountOf(value: unknown): number {
  const unit = /[kmgtp]/i.exec(String(value))?.[0].toLowerCase() ?? " ";
  return parseFloat(String(value ?? 0)) * 1024 ** " kmgtp".indexOf(unit);
}

function checkLimits(service: Mapping, report: Report): void {
  for (const [key, place] of Object.entries(SAID_TWICE)) {
    const [own, other] = [service[key], valueAt(service.deploy, place)];
    // Once there is a mapping of limits, Compose takes one that it lacks for 0.
    const isSet = key === "scale" ? !isAbsent(other) : isMapping(valueAt(service.deploy, place.slice(0, -1)));
    if (isAbsent(own) || !isSet || isUnknown(own) || isUnknown(other)) continue;
    if (amountOf(own) !== amountOf(other) && (key === "scale" || amountOf(own) !== 0))
      report([key], `differs from deploy.${place.join(".")}. Set it there alone.`);
  }
  if (replicasOf(service) > 1 && service.container_name)
    report(["container_name"], "can name only one container, and the service has several. Remove it.");
}

interface Dependency {
  place: Place;
  name: string;
  isOptional?: boolean;
}

export function dependenciesOf(service: Mapping): Dependency[] {
  const before = (key: string): Dependency[] =>
    namesIn(service[key])
      .filter(([, entry]) => key !== "volumes_from" || !entry.startsWith("container:"))
      .map(([step, entry]) => ({ place: [key, step], name: entry.split(":")[0] ?? "" }));
  return [
    ...namesIn(service.depends_on).map(([step, name]) => ({
      place: ["depends_on", step],
      name,
      isOptional: valueAt(service.depends_on, [step, "required"]) === false,
    })),
    ...before("links"),
    ...before("volumes_from"),
    ...["network_mode", "pid", "ipc", "uts"].flatMap((key) => {
      const name = /^service:(.*)/.exec(String(service[key]))?.[1];
      return name === undefined ? [] : [{ place: [key], name }];
    }),
  ].filter(({ name }) => !isUnknown(name));
}

function checkDependencies(services: Map<string, Mapping>, report: Report): void {
  const graph = new Map([...services].map(([name, service]) => [name, dependenciesOf(service)]));
  for (const [name, service] of services) {
    for (const { place, name: wanted, isOptional } of graph.get(name) ?? []) {
      const [other, shown] = [services.get(wanted), pathTo("", wanted)];
      const say = (message: string): void => report(["services", name, ...place], message);
      if (!other)
        say(`there is no service "${shown}". ${advice(wanted, [...services.keys()], "Add it, or remove this.")}`);
      else if (hasProfile(other) && !hasProfile(service) && !isOptional)
        say(`${shown} has profiles, so it is never started. Remove its profiles, or this.`);
      else if (valueAt(service, [...place, "condition"]) === "service_healthy" && hasNoHealthCheck(other))
        say(`waits for ${shown} to be healthy, and its health check is turned off. Wait for service_started.`);
    }
  }

  const done = new Set<string>();
  const visit = (name: string, trail: readonly string[]): void => {
    if (done.has(name)) return;
    for (const { place, name: next } of graph.get(name) ?? []) {
      const circle = trail.includes(next) ? [...trail.slice(trail.indexOf(next)), next] : undefined;
      if (circle)
        report(
          ["services", name, ...place],
          `closes a circle: ${circle.map((each) => pathTo("", each)).join(" needs ")}. Remove one of these.`,
        );
      else visit(next, [...trail, next]);
    }
    done.add(name);
  };
  for (const name of services.keys()) visit(name, [name]);
}

function hasNoHealthCheck({ healthcheck }: Mapping): boolean {
  return isTrue(valueAt(healthcheck, ["disable"])) || valueAt(healthcheck, ["test", 0]) === "NONE";
}

const CONTENT_KEYS = { secrets: ["file", "environment"], configs: ["file", "environment", "content"] };

function checkResources(compose: Mapping, report: Report): void {
  for (const kind of ["volumes", "networks", "secrets", "configs"]) {
    for (const [name, settings] of entriesOf(compose, kind)) {
      const oldName = valueAt(settings, ["external", "name"]);
      if (oldName !== undefined && settings.name !== undefined && oldName !== settings.name)
        report([kind, name, "name"], "differs from external.name. Keep this one, with external: true.");
      const extra = Object.keys(settings).find((key) => !/^(name$|external$|x-)/.test(key));
      if (kind === "volumes" && isExternal(settings) && extra)
        report([kind, name, extra], "cannot be set for an external volume. Remove one of the two.");
    }
  }
  for (const [kind, keys] of Object.entries(CONTENT_KEYS)) {
    for (const [name, settings] of entriesOf(compose, kind)) {
      const given = keys.filter((key) => settings[key] !== undefined);
      const isEmpty = !given.some((key) => settings[key] !== "" || key === "content") && !isExternal(settings);
      if (given.length > 1 || isEmpty) report([kind, name], `needs exactly one of: ${keys.join(", ")}.`);
    }
  }
}
