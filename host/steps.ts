import type { Secret } from "../core/secret";
import type { Library } from "./shell";

export interface HostFile {
  path: string;
  /** Four octal digits. */
  mode: string;
  content: string | Secret;
}

/** A file or a secret reaches its routine encoded, and a secret never stands in the script. */
export type Argument = string | Secret | HostFile;

/** A routine from `host/shell/`, which looks before it acts. */
export interface Call {
  library: Library;
  routine: string;
  args: Argument[];
}

/** `notifies` names a later step of the phase, which then acts, in this run or, after a crash, in the next. */
type Action =
  | { kind: "file"; file: HostFile; notifies?: string }
  | { kind: "absent"; path: string; notifies?: string }
  | { kind: "directory"; path: string; mode: string }
  | { kind: "packages"; names: readonly string[] }
  | { kind: "service"; unit: string; onChange: "reload" | "restart"; aliveWhen: readonly string[] }
  | { kind: "firewall"; sshPort: number; rules: readonly string[]; otherRules: "keep" | "remove" }
  | ({ kind: "run" } & Call);

/** `id` is stable, readable and unique in its phase. */
export type Step = { id: string } & Action;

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

export function file(path: string, mode: string, content: string | Secret, notifies?: string): Step {
  return { id: `file ${path}`, kind: "file", file: { path, mode, content }, notifies };
}

export function absent(path: string, notifies?: string): Step {
  return { id: `no file ${path}`, kind: "absent", path, notifies };
}

export function directory(path: string, mode: string): Step {
  return { id: `directory ${path}`, kind: "directory", path, mode };
}

export function packages(names: readonly string[]): Step {
  return { id: "packages", kind: "packages", names };
}

/** Enabled, running, and in step with the files that notify `unit`. `aliveWhen` is a command that proves it works. */
export function service(unit: string, onChange: "reload" | "restart", aliveWhen: readonly string[] = []): Step {
  return { id: `service ${unit}`, kind: "service", unit, onChange, aliveWhen };
}

export function run(id: string, library: Library, routine: string, ...args: Argument[]): Step {
  return { id, kind: "run", library, routine, args };
}

export function callOf(step: Step): Call {
  switch (step.kind) {
    case "file":
      return { library: "files", routine: "ensure_file", args: [step.file, ...optional(step.notifies)] };
    case "absent":
      return { library: "files", routine: "ensure_absent", args: [step.path, ...optional(step.notifies)] };
    case "directory":
      return { library: "files", routine: "ensure_directory", args: [step.path, step.mode] };
    case "packages":
      return { library: "apt", routine: "ensure_packages", args: [...step.names] };
    case "service":
      return { library: "systemd", routine: "ensure_service", args: [step.unit, step.onChange, ...step.aliveWhen] };
    case "firewall":
      return { library: "ufw", routine: "ensure_firewall", args: [step.otherRules, `${step.sshPort}`, ...step.rules] };
    case "run":
      return step;
  }
}

function optional(word: string | undefined): string[] {
  return word === undefined ? [] : [word];
}
