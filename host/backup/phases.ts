/** What backup and restore run on a server. A `stamp` is the id of one run. A hold is the time for which a server may keep services stopped or frozen. */
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Secret } from "../../core/secret";
import { isWithin } from "../../spec/compose/app-files";
import { CTFD_ADMIN } from "../app/definition";
import { COMPOSE_PROJECTS, MANAGED, PATHS } from "../paths";
import { passwordLine, renderCommands } from "../render";
import { shellText } from "../shell";
import { type Phase, type Step, file, run, sidePhase } from "../steps";
import { type Place, type StoredPlace, WILDCARD_LINEAGE, projectOf } from "./places";

/** How long a server keeps its services stopped without hearing from us. */
export const LEASE_SECONDS = 40;

const BRIEF = 900;
const AS_LONG_AS_IT_TAKES = 7 * 86_400;
const RESUME_SCRIPT = "/usr/local/sbin/forge-resume";
/** In memory, so that it is there even if the disk is full. */
const PROGRAM = "/run/forge/backup-program";
const RESUME_UNIT = `${MANAGED}
[Unit]
Description=Clear up after a backup or a restore
ConditionPathExists=/var/lib/forge/hold
After=docker.service
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStart=${RESUME_SCRIPT}
Restart=on-abnormal
RestartSec=2

[Install]
WantedBy=multi-user.target
`;

function projectsOf(places: readonly Place[]): string[] {
  return [...new Set(places.flatMap(({ kind }) => projectOf(kind) ?? []))];
}

/**
 * The input of `LAUNCHER` for a phase that carries data. Whatever follows it is read on descriptor 6, descriptor 7 is
 * standard output, and the report goes to standard error. The `exit` keeps bash from reading the data as commands.
 */
export function streamingInput(streaming: Phase, sudoPassword?: Secret): string {
  return `${passwordLine(sudoPassword)}{\nexec 6<&0 7>&1 1>&2\n${renderCommands(streaming, "apply")}exit\n}\n`;
}

/** Streaming: says a line once the hold is in force, and lasts for as long as it is sent lines. */
export function holdPhase(stamp: string): Phase {
  return sidePhase("hold", AS_LONG_AS_IT_TAKES, [
    file(RESUME_SCRIPT, "0755", shellText("backup-resume")),
    file("/etc/systemd/system/forge-resume.service", "0644", RESUME_UNIT),
    run("hold", "backup-hold", "hold", stamp, `${LEASE_SECONDS}`),
  ]);
}

/** Stops the containers that write to these places. */
function stopPhase(stamp: string, places: readonly Place[]): Phase {
  const steps = projectsOf(places).map((name) => run(`stop ${name}`, "backup-hold", "stop_project", stamp, name));
  return sidePhase("stop", BRIEF, steps);
}

/** Puts the program of `snapshotPhase` on the server. */
export function programPhase(): Phase {
  const folder = join(__dirname, "program");
  const modules = readdirSync(folder).filter((name) => name.endsWith(".py"));
  const steps = modules.map((name) => file(`${PROGRAM}/${name}`, "0644", readFileSync(join(folder, name), "utf8")));
  return sidePhase("program", BRIEF, steps);
}

/**
 * Streaming: copies these places as they are at one moment, and sends an archive of each that is asked for. It reports as
 * the fact `heldMs` how long their writers were frozen.
 */
export function snapshotPhase(stamp: string, places: readonly Place[]): Phase {
  const id = `pack ${places.map(({ name }) => name).join(", ")}`;
  const step = run(id, "backup-snapshot", "snapshot", PROGRAM, stamp, ...places.map(({ path }) => path));
  return sidePhase("snapshot", AS_LONG_AS_IT_TAKES, [step]);
}

/** Returns once a hold that has ended has been cleared up. */
export function resumePhase(stamp: string): Phase {
  return sidePhase("resume", BRIEF, [run("start again", "backup-hold", "await_resume", stamp)]);
}

/** Streaming: sends a tar archive, and reports its digest as the fact `sha256`. */
export function packPhase({ kind, name, path }: Place): Phase {
  // certbot's other certificates are the owner's.
  const lineage = [`live/${WILDCARD_LINEAGE}`, `archive/${WILDCARD_LINEAGE}`, `renewal/${WILDCARD_LINEAGE}.conf`];
  const members = kind === "wildcard" ? ["accounts", ...lineage] : [];
  return sidePhase("pack", AS_LONG_AS_IT_TAKES, [run(`pack ${name}`, "backup-copy", "pack", path, ...members)]);
}

export function stagePhase(stamp: string, places: readonly Place[]): Phase {
  const steps = places.map(({ name, path }) => run(`make room for ${name}`, "backup-swap", "make_stage", stamp, path));
  return sidePhase("stage", BRIEF, steps);
}

/** Streaming: takes a tar archive, and fails unless it has this digest. */
export function unpackPhase(stamp: string, { name, path }: Place, archive: { bytes: number; sha256: string }): Phase {
  const step = run(`unpack ${name}`, "backup-copy", "unpack", stamp, path, `${archive.bytes}`, archive.sha256);
  return sidePhase("unpack", AS_LONG_AS_IT_TAKES, [step]);
}

export interface SwapOptions {
  /** Prefers the server's certificates to the backup's, whose keys may have been replaced for a reason. */
  keepsCertificates?: boolean;
  /** For the very server that was backed up: if it has another VPN key now, somebody has replaced the backup's. */
  keepsVpnKey?: boolean;
  /** Any other server keeps its VPN key if the backup's has one of these public halves. */
  retiredVpnKeys?: readonly string[];
  /** Only for the default app. `isAdminRevoked`: the admin's password is no longer that of the backup. */
  ctfd?: { isAdminRevoked: boolean };
}

const CTFD_DATA = `volume ${COMPOSE_PROJECTS.app}_data`;
/** They hold the app's secrets, and a bind mount can bring them into a backup. */
const MANAGED_FILES = [".env", "docker-compose.yml", "docker-compose.override.yml"].map(
  (name) => `${PATHS.app}/${name}`,
);

/** Changes the unpacked data before it goes live, so that nothing revoked is in force even for a moment. */
function mergeSteps(
  stamp: string,
  { kind, name, path, released = [], travelled }: StoredPlace,
  options: SwapOptions,
): Step[] {
  const { keepsCertificates, keepsVpnKey, retiredVpnKeys = [], ctfd } = options;
  const merge = (routine: string, ...args: string[]): Step =>
    run(`merge ${name}`, "backup-swap", routine, stamp, path, ...args);
  const preferred = keepsCertificates ? "live" : "backup";
  if (kind === "vpn" && keepsVpnKey) return [merge("keep_live_vpn_key")];
  if (kind === "vpn") return retiredVpnKeys.length > 0 ? [merge("withhold_retired_vpn_key", ...retiredVpnKeys)] : [];
  if (kind === "wildcard") return [merge("merge_wildcard", WILDCARD_LINEAGE, preferred)];
  if (kind === "certificates") {
    return [run("stop caddy", "backup-hold", "stop_unit", stamp, "caddy"), merge("merge_certificates", preferred)];
  }
  if (ctfd && name === CTFD_DATA)
    return [merge("merge_ctfd_admins", CTFD_ADMIN, ctfd.isAdminRevoked ? "revoked" : "same")];
  const managed = [...MANAGED_FILES, ...released].filter((file) => isWithin(file, path));
  // A digest would let a reader of the audit log guess what a file of secrets holds.
  const digests = Object.entries(travelled ?? {}).map(([suffix, digest]) => `${digest}${suffix}\n`);
  return [
    ...(travelled
      ? [run(`renew ${name}`, "backup-swap", "drop_travelled_files", stamp, path, new Secret(digests.join("")))]
      : []),
    ...(managed.length > 0 ? [merge("keep_live_files", ...managed.map((file) => file.slice(path.length)))] : []),
  ];
}

/** Each swap reports where the old data is as the fact `old`. */
export function swapPhase(stamp: string, places: readonly StoredPlace[], options: SwapOptions = {}): Phase {
  const merges = places.flatMap((place) => mergeSteps(stamp, place, options));
  const swaps = places.map(({ name, path }) => run(`swap ${name}`, "backup-swap", "swap", stamp, path));
  return sidePhase("swap", AS_LONG_AS_IT_TAKES, [...stopPhase(stamp, places).steps, ...merges, ...swaps]);
}

export function commitPhase(stamp: string, places: readonly Place[]): Phase {
  return sidePhase("commit", BRIEF, [run("commit", "backup-swap", "commit", stamp, ...projectsOf(places))]);
}

export function tidyPhase(stamp: string, places: readonly Place[], old: "keep-old" | "drop-old"): Phase {
  const steps = places.map(({ name, path }) => run(`tidy ${name}`, "backup-swap", "tidy", stamp, path, old));
  return sidePhase("tidy", AS_LONG_AS_IT_TAKES, steps);
}
