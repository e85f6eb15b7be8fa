import { createHmac } from "node:crypto";
import { Redactor } from "../audit/redact";
import { sha256Hex } from "../core/digest";
import { InputError } from "../core/errors";
import { Secret } from "../core/secret";
import { masksOf } from "./masks";
import { quote } from "./quote";
import { libraryText } from "./shell";
import { type Argument, type HostFile, type Phase, type Step } from "./steps";

export type Mode = "apply" | "check";

/**
 * The command that every phase runs under. It takes the first line of its input as sudo's password and hands the rest
 * to a root shell. The password is tried by itself first, so that sudo never reads the script as further guesses.
 * It holds no `!`, line break or doubled backslash, which csh and fish would read inside the quotes.
 */
export const LAUNCHER =
  `sh -c 'IFS= read -r p; set -- bash -s -- "$SSH_CONNECTION"; [ "$(id -u)" = 0 ] && exec "$@"; ` +
  `sudo -kn bash -c : 2>/dev/null && exec sudo -n "$@"; ` +
  `say() { printf "%s\\n" "$p"; }; say | sudo -kSp "" true && { say; cat; } | sudo -kSp "" "$@"'`;

const CHECK_SECONDS = 300;

/** The phase as a bash script that holds no secret. The braces make bash read all of it before it runs any. */
export function renderScript(phase: Phase, mode: Mode): string {
  const secrets = secretArguments(phase);
  const lineOf = ({ id, routine, args }: Step): string =>
    `  step ${[quote(id), routine, ...args.flatMap((arg) => wordsOf(arg, secrets))].join(" ")}\n`;
  const seconds = phase.ownSeconds ?? (mode === "check" ? CHECK_SECONDS : "cap");
  return [
    `#!/bin/bash\n# hiveforge: ${phase.name} (${mode})\n{\n`,
    libraryText(phase.steps.map((step) => step.library)),
    "# Quoted words below are data, whatever they look like.\n# shellcheck disable=SC1003,SC1112,SC2016,SC2088\n",
    `main() {\n  begin_phase ${mode} ${seconds} "\${1:-}" ${quote(phase.name)}\n`,
    ...overlapped(phase, phase.steps.map(lineOf)),
    '  end_phase\n}\nmain "$@" </dev/null\n}\n',
  ].join("");
}

function overlapped({ steps, overlap }: Phase, lines: string[]): string[] {
  const [beside = -1, from = -1] = [overlap?.beside, overlap?.from].map((id) =>
    steps.findIndex((step) => step.id === id),
  );
  if (beside === -1 || from <= beside) return lines;
  const apart = lines.slice(from).map((line) => `  ${line}`);
  return [
    ...lines.slice(0, beside),
    "  {\n    run_parallel\n",
    ...apart,
    '  } >"$work/parallel" &\n  track_parallel $!\n',
    ...lines.slice(beside, from),
  ];
}

/**
 * What goes on the standard input of `LAUNCHER`: sudo's password, the secrets, the script.
 * Bash reads commands from a pipe a byte at a time, which takes a second for each megabyte. So `head` reads them for it.
 */
export function renderInput(phase: Phase, options: { mode: Mode; sudoPassword?: Secret }): string {
  const commands = renderCommands(phase, options.mode);
  return `${passwordLine(options.sudoPassword)}eval "$(head -c ${Buffer.byteLength(commands)})"\n${commands}`;
}

export function passwordLine(sudoPassword?: Secret): string {
  const password = sudoPassword?.reveal() ?? "";
  if (/[\r\n]/.test(password)) throw InputError.at("ssh.password", "sudo cannot take a password with a line break.");
  return `${password}\n`;
}

/** The secrets, and then the script. */
export function renderCommands(phase: Phase, mode: Mode): string {
  const encoded = new Set(filesOf(phase).flatMap(({ content, encoding }) => (encoding ? [content] : [])));
  const values = secretArguments(phase).map((secret) =>
    encoded.has(secret) ? secret.reveal() : encode(secret.reveal()),
  );
  const { forms, lengths } = masksOf(phase.secrets);
  return [
    `secrets=(${values.map(quote).join(" ")})`,
    `masks=${encode(forms.map((form) => `${form}\0`).join(""))}`,
    ...(lengths.length > 0 ? [`mask_lengths=(${lengths.join(" ")})`] : []),
    renderScript(phase, mode),
  ].join("\n");
}

/** The step's command for the audit log, with files named by their paths and secrets masked. */
export function describeStep({ routine, args }: Step): string {
  const words = args.flatMap((arg) => (isFile(arg) ? [arg.path, arg.mode] : [String(arg)]));
  return [routine, ...words.map(quote)].join(" ");
}

/**
 * For each step, a text without secrets that changes exactly when the step does, or the shell code that runs it. This
 * is what makes a phase run again.
 */
export function manifestOf(phase: Phase, digestKey: string): Record<string, string> {
  const digest = (secret: Secret): string =>
    `hmac-sha256 ${createHmac("sha256", digestKey).update(secret.reveal()).digest("hex")}`;
  const details = (arg: Argument): string[] => {
    if (arg instanceof Secret) return [digest(arg)];
    if (!isFile(arg)) return [];
    return arg.content instanceof Secret ? [arg.content.masked, digest(arg.content)] : [arg.content];
  };
  // A user may repeat a secret where none is expected, as in a database's URL in the compose file.
  const redactor = new Redactor(phase.secrets.map((secret) => secret.reveal()));
  const withoutRepeats = (text: string): string => {
    const masked = redactor.text(text);
    return masked === text ? text : `${masked}\n${digest(new Secret(text))}`;
  };
  const textOf = (step: Step): string => [describeStep(step), ...step.args.flatMap(details)].join("\n");
  const codeOf = (step: Step): string => (phase.ignoresCodeChanges ? "" : `\ncode-sha256 ${codeDigest(phase, step)}`);
  return Object.fromEntries(phase.steps.map((step) => [step.id, withoutRepeats(textOf(step)) + codeOf(step)]));
}

/** Takes apart a step's text in a manifest. Release 0.1.0 stored no digest of the code. */
export function splitManifestEntry(entry: string): { text: string; code?: string } {
  const line = /\ncode-sha256 ([0-9a-f]{64})$/.exec(entry);
  return line ? { text: entry.slice(0, line.index), code: line[1] } : { text: entry };
}

/** Covers the launcher, the script's frame and the step's shell files, none of which depends on the spec. */
function codeDigest(phase: Phase, step: Step): string {
  const frame = renderScript({ ...phase, steps: [] }, "apply");
  return sha256Hex(LAUNCHER + frame + libraryText([step.library]));
}

export function filesOf(phase: Phase): HostFile[] {
  return phase.steps.flatMap((step) => step.args).filter(isFile);
}

function secretArguments(phase: Phase): Secret[] {
  const values = phase.steps.flatMap((step) => step.args).map((arg) => (isFile(arg) ? arg.content : arg));
  return [...new Set(values.filter((value) => value instanceof Secret))];
}

/** A file is four words: path, mode, whether its text may be shown, and the text encoded. */
function wordsOf(arg: Argument, secrets: readonly Secret[]): string[] {
  if (typeof arg === "string") return [quote(arg)];
  if (arg instanceof Secret) return [`"\${secrets[${secrets.indexOf(arg)}]}"`];
  const body =
    arg.content instanceof Secret
      ? ["secret", arg.content]
      : ["plain", arg.encoding ? arg.content : encode(arg.content)];
  return [arg.path, arg.mode, ...body].flatMap((part) => wordsOf(part, secrets));
}

function isFile(arg: Argument): arg is HostFile {
  return typeof arg !== "string" && !(arg instanceof Secret);
}

function encode(text: string): string {
  return Buffer.from(text).toString("base64");
}
