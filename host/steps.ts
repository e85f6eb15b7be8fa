import type { Secret } from "../core/secret";
import type { Library } from "./shell";

export interface HostFile {
  path: string;
  /** Four octal digits. */
  mode: string;
  content: string | Secret;
  /** Set on a binary file, whose `content` is its bytes in base64. */
  encoding?: "base64";
}

/** A file or a secret reaches its routine encoded, and a secret never stands in the script. */
export type Argument = string | Secret | HostFile;

/** A call of a routine from `host/shell/`, which looks before it acts. */
export interface Step {
  /** Stable, readable and unique in its phase. */
  id: string;
  library: Library;
  routine: string;
  args: Argument[];
}

export interface Phase {
  name: string;
  steps: Step[];
  /** What to mask in the steps' output. */
  secrets: Secret[];
  /** Set on a phase that runs beside the others: it takes no lock, and has this many seconds instead of the cap. */
  ownSeconds?: number;
  /** Set on a phase that must not run again merely because a new release changed its shell code. */
  ignoresCodeChanges?: boolean;
  /** The step `from` and all after it start together with the step `beside`, and are reported in their own place. */
  overlap?: { beside: string; from: string };
}

/** A phase with no secrets that runs beside the others. */
export function sidePhase(name: string, ownSeconds: number, steps: Step[]): Phase {
  return { name, steps, secrets: [], ownSeconds };
}

export function run(id: string, library: Library, routine: string, ...args: Argument[]): Step {
  return { id, library, routine, args };
}

/** `notifies` names a later step of the phase, which then acts, in this run or, after a crash, in the next. */
export function file(path: string, mode: string, content: string | Secret, notifies?: string): Step {
  return run(`file ${path}`, "files", "ensure_file", { path, mode, content }, ...(notifies ? [notifies] : []));
}

export function absent(path: string, notifies?: string): Step {
  return run(`no file ${path}`, "files", "ensure_absent", path, ...(notifies ? [notifies] : []));
}

export function directory(path: string, mode: string): Step {
  return run(`directory ${path}`, "files", "ensure_directory", path, mode);
}

export function packages(names: readonly string[]): Step {
  return run("packages", "apt", "ensure_packages", ...names);
}

/** Enabled, running, and in step with the files that notify `unit`. `aliveWhen` is a command that proves it works. */
export function service(unit: string, onChange: "reload" | "restart", aliveWhen: readonly string[] = []): Step {
  return run(`service ${unit}`, "systemd", "ensure_service", unit, onChange, ...aliveWhen);
}
