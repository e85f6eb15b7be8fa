/** What docker-compose 1.29.2, which Debian 12 has, refuses or misreads in a file that Compose v2 takes. */
import { isIP } from "node:net";
import { isMapping, type Mapping, repeats } from "../../core/data";
import type { Problem } from "../../core/errors";
import { isExternal, targetOf } from "./consistency";
import { isUnknown } from "./interpolation";
import {
  entriesOf,
  isTrue,
  listOf,
  mappingOf,
  mapScalars,
  pathOf,
  type Place,
  type Report,
  settingAt,
  valueAt,
} from "./places";
import { checkSchema } from "./schema-check";
import { serverForm } from "./server-form";
import { BOOLEAN, DURATION_KEYS, SIZE_KEYS } from "./values";
import { type ComposeApp, resolve } from "./variables";
import { webOf } from "./web";

/** Whether a cloud's image is Debian 12. Of a baked image and of a server that exists, the spec does not tell. */
export const hasComposeV1 = ({ image }: { image?: string }): boolean => /debian-?12/.test(image ?? "");

/** v1 turns text into a number or a boolean in these places, before it looks at its schema. */
const TO_NUMBER =
  /^services\.(cpus|cpu_count|mem_swappiness|oom_score_adj|scale|healthcheck\.retries|(configs|secrets)\.mode|ports\.(target|published)|ulimits\..+|blkio_config\.(weight_device\.)?weight|deploy\.(replicas|\w+\.(parallelism|max_attempts|max_replicas_per_node|max_failure_ratio)))$/;
const TO_BOOLEAN =
  /^services\.(oom_kill_disable|privileged|read_only|stdin_open|tty|healthcheck\.disable|volumes\.(read_only|volume\.nocopy))$|^networks\.(attachable|internal)$|^\w+\.external$/;
const TO_TEXT = /^(\w+|services\.deploy)\.labels\./;

function converted(value: unknown, place: Place): unknown {
  const setting = settingAt(place);
  if (TO_TEXT.test(setting)) return value === null ? value : String(value);
  if (typeof value !== "string" || isUnknown(value)) return value;
  if (TO_NUMBER.test(setting) && value !== "" && Number.isFinite(Number(value))) return Number(value);
  if (setting === "services.volumes.tmpfs.size") return parseInt(value, 10);
  return TO_BOOLEAN.test(setting) && BOOLEAN.test(value) ? isTrue(value) : value;
}

const FORMS: [keys: RegExp, isGood: (value: string) => boolean, message: string][] = [
  [
    DURATION_KEYS,
    (value) => /^([\d.]+h)?([\d.]+m)?([\d.]+s)?([\d.]+ms)?([\d.]+[uµ]s)?([\d.]+ns)?$/.test(value),
    "must have its units, from the largest down, such as 0s or 1m30s.",
  ],
  [SIZE_KEYS, (value) => /^-?[\d.]+ ?(b|[kmg]b?)?$/i.test(value), "must have one of the units b, k, m and g."],
  [
    /^services\.cpu_(quota|period|rt_period|rt_runtime)$/,
    () => false,
    "must be a number, with no quotes and no variable.",
  ],
  [/^services\.ports$/, (value) => value === value.toLowerCase() || value.includes("["), "must be in lower case."],
  [/^services\.extra_hosts$/, (value) => !value.includes("="), 'must have ":" in the place of "=".'],
  [/^services\.environment$/, (value) => !/^[^=]*\s/.test(value), "has a space in the variable's name. Remove it."],
  [
    /^services\.deploy\.restart_policy\.condition$/,
    (value) => /^(none|on-failure|any)$/.test(value),
    "must be one of: none, on-failure, any.",
  ],
  [
    /^networks\.ipam\.config\.subnet$/,
    (value) => isIP(/^(.*)\/\d{1,3}$/.exec(value)?.[1] ?? "") > 0,
    "must be a range such as 172.28.0.0/16.",
  ],
];

function faultOfVariables(text: string): string | undefined {
  for (const [whole, rest = ""] of text.matchAll(/\$(?:\$|[A-Za-z_]|\{[A-Za-z_]\w*(?::?[-?]([^}]*))?\}|\{?)/g)) {
    if (whole === "$") return 'has a "$" that starts no variable. Write it as "$$".';
    if (whole === "${") return "uses ${NAME:+...}, which v1 does not have. Set the whole value in app.env.";
    if (/\$[${\w]/.test(rest) && !/^\$\{\w+:?\?/.test(whole))
      return 'has a "$" inside a default, which v1 passes on as it is written. Set the whole value in app.env.';
  }
  return undefined;
}

function checkService(service: Mapping, report: Report): void {
  if (listOf(service.configs).length > 0)
    report(["configs"], "is passed over by v1, unless the config is a file beside the compose file. Make it one.");
  if (service.network_mode && service.networks !== undefined)
    report(["networks"], "cannot be given with network_mode, even if it is empty. Remove it.");
  if (service.network_mode === "host" && listOf(service.ports).length > 0)
    report(["ports"], "cannot be given with network_mode: host. Remove one.");
  const { disable, test, ...others } = mappingOf(service.healthcheck);
  if (disable === false)
    report(["healthcheck", "disable"], "turns the check off in v1, even when it is false. Remove it.");
  else if ((disable || listOf(test)[0] === "NONE") && Object.keys(others).length > 0)
    report(["healthcheck"], "is turned off, and has other settings. Remove them.");
  if (service.credential_spec) report(["credential_spec"], "is for Windows alone. Remove it.");
  const need = (list: Place, key: Place): void =>
    listOf(valueAt(service, list)).forEach((entry, index) => {
      if (valueAt(entry, key) === undefined) report([...list, index, ...key], "is required. Add it.");
    });
  need(["deploy", "resources", "reservations", "generic_resources"], ["discrete_resource_spec", "kind"]);
  for (const key of Object.keys(mappingOf(service.blkio_config))) need(["blkio_config", key], ["path"]);
  const mounts = [...listOf(service.volumes).entries()];
  for (const [[index], [first]] of repeats(mounts, ([, entry]) => targetOf(entry))) {
    report(["volumes", index], `has the same path in the container as item [${first}]. Keep one.`);
  }
  for (const [name, limit] of Object.entries(mappingOf(service.ulimits))) {
    if (isMapping(limit) && Number(limit.soft) > Number(limit.hard))
      report(["ulimits", name], "has soft above hard. Make them the same.");
  }
  if (service.cpus && !Number.isInteger(Number(service.cpus) * 1e9))
    report(["cpus"], "is a number that v1 cannot scale exactly. Round it to a quarter, such as 1.25.");
}

/** The app must have passed the other checks. */
export function v1Problems(app: ComposeApp): Problem[] {
  const problems = new Map<string, string>();
  const report: Report = (place, message) => {
    if (!problems.has(pathOf(place))) problems.set(pathOf(place), message);
  };
  const { name, version, ...written } = serverForm(app, { keepsPorts: true });
  const web = webOf(app, resolve(app));
  // The server gets hiveforge's entry in their place.
  for (const index of web?.replaced ?? [])
    listOf(valueAt(written, ["services", `${web?.service}`, "ports"]))[index] = index + 1;

  mapScalars(written, (value, place) => {
    const fault = typeof value === "string" && !`${place[0]}`.startsWith("x-") && faultOfVariables(value);
    if (fault) report(place, fault);
  });
  const resolved = resolve({ ...app, compose: written });
  mapScalars(resolved, (value, place) => {
    if (typeof value !== "string" || isUnknown(value)) return;
    const [, isGood, message] = FORMS.find(([keys]) => keys.test(settingAt(place))) ?? [];
    if (isGood && message && !isGood(value)) report(place, message);
  });
  const compose = mapScalars(resolved, converted);
  checkSchema(compose, "v1", report);
  for (const [name, service] of entriesOf(compose, "services")) {
    checkService(service, (place, message) => report(["services", name, ...place], message));
  }
  for (const kind of ["networks", "volumes", "secrets", "configs"]) {
    for (const [name, settings] of entriesOf(compose, kind).filter(([, settings]) => isExternal(settings))) {
      const extra = Object.keys(settings).find(
        (key) => !["name", "external", kind === "networks" && "driver"].includes(key),
      );
      if (extra) report([kind, name, extra], "cannot be given with external. Remove it.");
    }
  }
  return [...problems].map(([path, message]) => ({ path, message }));
}

/** The same, for a tenant with these servers for its app. */
export function problemsOnV1(app: ComposeApp, servers: readonly { label?: string; image?: string }[]): Problem[] {
  const old = servers.find(hasComposeV1);
  if (!old) return [];
  const why = `(The server ${old.label} runs Debian 12, which has Compose v1.)`;
  return v1Problems(app).map(({ path, message }) => ({ path, message: `${message} ${why}` }));
}
