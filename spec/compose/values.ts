/** The values that the schema allows as any text, and that Compose or Docker then fails to read. */
import type { Mapping } from "../../core/data";
import { IMAGE_NAME } from "../fields";
import { isUnknown } from "./interpolation";
import { mapScalars, type Place, type Report, settingAt } from "./places";

export const BOOLEAN = /^(true|false|y|yes|on|n|no|off)$/i;
export const DURATION_KEYS =
  /^services\.(stop_grace_period|healthcheck\.(interval|timeout|start_period|start_interval)|deploy\.\w+\.(delay|window|monitor))$/;
export const SIZE_KEYS =
  /^services\.(mem_limit|mem_reservation|memswap_limit|shm_size|volumes\.tmpfs\.size|deploy\.resources\.\w+\.memory|blkio_config\.\w+\.rate)$/;

const FORMS: [keys: RegExp, form: RegExp, message: string][] = [
  [
    /^services\.(attach|init|oom_kill_disable|privileged|read_only|stdin_open|tty|healthcheck\.disable|depends_on\..+\.restart|env_file\.required|volumes\.(read_only|volume\.nocopy|bind\.create_host_path)|(post_start|pre_stop|develop\.watch\.exec)\.privileged)$|^networks\.(internal|attachable|enable_ipv[46])$|^\w+\.external$/,
    BOOLEAN,
    "must be true or false.",
  ],
  [
    /^services\.(cpu_(percent|count|period|quota|rt_period|rt_runtime|shares)|oom_score_adj|mem_swappiness|pids_limit|scale|healthcheck\.retries|(configs|secrets)\.mode|ulimits\..+|deploy\.(replicas|resources\..+_spec\.value|resources\.limits\.pids|\w+\.(parallelism|max_attempts|max_replicas_per_node)))$/,
    /^[+-]?\d{1,18}$/,
    "must be a whole number, in digits alone.",
  ],
  [
    /^services\.(cpus|deploy\.(resources\.\w+\.cpus|\w+\.max_failure_ratio))$/,
    /^(\d+(\.\d*)?|\.\d+)$/,
    "must be a number, such as 0.5.",
  ],
  [
    /^services\.(gpus|deploy\.resources\.reservations\.devices)\.count$/,
    /^(all|-?\d+)$/i,
    'must be a number, or "all".',
  ],
  [
    DURATION_KEYS,
    /^(0|((\d+(\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h))+)$/,
    "must be a time with its unit, such as 30s or 1m30s.",
  ],
  [SIZE_KEYS, /^(\d+(\.\d*)?|\.\d+) ?(b|[kmgtp](i?b)?)?$/i, "must be a size, such as 512m or 2g."],
  [
    /^services\.restart$/,
    /^(|no|always|unless-stopped|on-failure(:\d+)?)$/,
    "must be one of: no, always, unless-stopped, on-failure, on-failure:COUNT.",
  ],
  [
    /^services\.deploy\.restart_policy\.condition$/,
    /^(none|no|on-failure|any|always|unless-stopped)$/,
    "must be one of: none, on-failure, any.",
  ],
  [
    /^services\.image$/,
    IMAGE_NAME,
    "must be a container image in lower case, such as nginx:1.27. Check any variable in it too.",
  ],
  [/^services\.container_name$/, /^(\/?[a-z0-9][\w.-]+)?$/i, 'must be two or more letters, digits, "_", "." or "-".'],
  [
    /^services\.expose$/,
    /^\d+(-\d+)?(\/[a-z]+)?$/i,
    "must be a container's port, such as 3000 or 53/udp. To publish one, use ports.",
  ],
  [/^services\.extra_hosts$/, /^[^:=]+[:=]/, 'must be a name and an address, such as "db:10.0.0.5".'],
  [/^services\.devices$/, /^[^:]+(:[^:]*){0,2}$/, "must be HOST_PATH:CONTAINER_PATH, perhaps with :PERMISSIONS."],
  [
    /^services\.(volumes\.tmpfs\.mode|blkio_config\.(weight_device\.)?weight)$/,
    /^(?!)/,
    "must be a number, with no quotes and no variable.",
  ],
  [/^services\.security_opt$/, /[=:]|^no-new-privileges$/, "must be NAME=VALUE, such as no-new-privileges=true."],
  [/^services\.env_file\.format$/, /^(raw)?$/, 'must be "raw", or be left out.'],
  [/^services\.volumes\.type$/, /^(bind|volume|tmpfs)$/, "must be one of: bind, volume, tmpfs."],
  [/^networks\.driver$/, /^(?!overlay$)/, "needs a swarm, and the server is in none. Remove it."],
];

const NUMBERS: [keys: RegExp, isGood: (value: number) => boolean, message: string][] = [
  [
    /^services\.(cpu_count|mem_swappiness|blkio_config\.(weight_device\.)?weight|scale|healthcheck\.retries|(configs|secrets|volumes\.tmpfs)\.mode|deploy\.(replicas|\w+\.(parallelism|max_attempts|max_replicas_per_node)))$/,
    (value) => Number.isInteger(value) && value >= 0,
    "must be a whole number, and not below 0.",
  ],
  [/^services\.cpu_percent$/, (value) => value >= 0 && value <= 100, "must be from 0 to 100."],
];

/** Compose takes a whole number here for its text, and no other number. */
const WHOLE_OR_TEXT = /^(services\.(expose|group_add)$|secrets\.driver_opts\.)/;

/** When Compose v2 merges hiveforge's override file in, it takes an empty list in these places for no value, and refuses that. */
const NEVER_EMPTY =
  /^(services\.(develop|gpus|blkio_config|post_start|pre_stop|extra_hosts|deploy\.(resources|placement)|healthcheck\.test|device_cgroup_rules|external_links|group_add|security_opt|volumes_from)(\.|$)|(volumes|secrets|configs)\.labels$|networks\.ipam\.config$)/;

function checkEmptyLists(data: unknown, place: Place, report: Report): void {
  if (typeof data !== "object" || data === null) return;
  if (Array.isArray(data) && data.length === 0 && NEVER_EMPTY.test(settingAt(place)))
    report(place, "is empty. Remove it.");
  for (const [step, item] of Array.isArray(data) ? data.entries() : Object.entries(data)) {
    checkEmptyLists(item, [...place, step], report);
  }
}

/** Whether a shell could split the text into words. Compose splits a command that is given as text. */
function hasClosedQuotes(command: string): boolean {
  let open = "";
  for (let at = 0; at < command.length; at++) {
    const character = command.charAt(at);
    if (character === "\\" && open !== "'") {
      if (++at === command.length) return false;
    } else if (character === open) open = "";
    else if (open === "" && `"'`.includes(character)) open = character;
  }
  return open === "";
}

/** Compose v2 ends such a command at the first of these that is outside quotes, or refuses it. No shell reads them. */
function hasShellSyntax(command: string): boolean {
  return /[;&|<>()]/.test(command.replace(/\\[^]|'[^']*'|"[^"\\]*(?:\\[^][^"\\]*)*"/g, ""));
}

export function checkValues(compose: Mapping, report: Report): void {
  checkEmptyLists(compose, [], report);
  mapScalars(compose, (value, place) => {
    const setting = settingAt(place);
    if (value === null && setting === "services.pid") report(place, "has no value. Remove it.");
    if ((typeof value !== "string" && typeof value !== "number") || isUnknown(value)) return;
    const [, isGood, rule] = NUMBERS.find(([keys]) => keys.test(setting)) ?? [];
    if (isGood && rule && !isGood(Number(value))) report(place, rule);
    if (typeof value === "number") {
      if (!Number.isInteger(value) && WHOLE_OR_TEXT.test(setting))
        report(place, "must be a whole number, or text in quotes.");
      return;
    }
    const [, form, message] = FORMS.find(([keys]) => keys.test(setting)) ?? [];
    if (form && message && !form.test(value)) report(place, message);
    if (place.length !== 3 || !/^services\.(command|entrypoint)$/.test(setting)) return;
    if (!hasClosedQuotes(value))
      report(place, "has a quote that is never closed. Close it, or write the command as a list.");
    else if (hasShellSyntax(value)) {
      report(
        place,
        'has one of ; & | < > ( ) outside quotes, and no shell reads it. Write it as [sh, -c, "COMMAND"], or quote that part.',
      );
    }
  });
}
