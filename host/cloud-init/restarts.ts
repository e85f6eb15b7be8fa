/** Finds a command that restarts or stops the server. It reads shell only well enough to catch a mistake. */
import { posix } from "node:path";

/** A here-document, a comment, what ends a command, or a word. */
const TOKEN =
  /<<-?\s*(["']?)(\w+)\1[^\n]*([^]*?)(?:\n\t*\2(?=\n|$)|$)|#[^\n]*|\d*[<>]&[\d-]|\$\(|[;&|()`\n]|(?:'[^']*'|"(?:\\[^]|[^"\\])*"|\\.|[^\s;&|()`'"\\])+/g;

/** Words that are followed by a command. */
const WRAPPERS = new Set(
  `{ ! if then elif else while until do sudo nohup exec env setsid nice ionice time timeout command builtin busybox
  systemd-run`.split(/\s+/),
);
const SHELL = /^((ba|da|z)?sh|su|eval|source|\.)$/;
const POWER = /^(soft-reboot|reboot|poweroff|halt|kexec)(\.target)?$/;
const MAX_NESTING = 8;

function unquoted(word: string): string {
  return word.replace(
    /'([^']*)'|"((?:\\[^]|[^"\\])*)"|\\(.)/g,
    (_, single, double, escaped) => single ?? double ?? escaped,
  );
}

/** Each command's words. A pipe is the first word of the command that it leads to. */
function commandsIn(script: string): string[][] {
  const commands: string[][] = [[]];
  for (const [token, , mark, body = ""] of script.replaceAll("\\\n", " ").matchAll(TOKEN)) {
    const current = commands.at(-1) as string[];
    // To a shell, a here-document is what -c would give it. Any other program passes over these words.
    if (mark) current.push("-c", body);
    else if (/^([;&|()`\n]|\$\()$/.test(token)) commands.push(token === "|" ? ["|"] : []);
    else if (!token.startsWith("#")) current.push(unquoted(token));
  }
  return commands;
}

/** The program as it is written, and its arguments. */
function programOf(words: readonly string[]): string[] {
  // After a wrapper come its flags, their values, durations and assignments.
  const isSkipped = (word: string, index: number): boolean =>
    WRAPPERS.has(posix.basename(word)) ||
    /^(\||-|\d|\w+=)/.test(word) ||
    /^(-u|--unit|-p)$/.test(words[index - 1] ?? "") ||
    words.slice(Math.max(index - 2, 0), index + 1).includes("cloud-init-per");
  const start = words.findIndex((word, index) => !isSkipped(word, index));
  // `command -v reboot` only looks for it.
  return start < 0 || (words[start - 2] === "command" && words[start - 1] === "-v") ? [] : words.slice(start);
}

function isRestart([path = "", ...args]: readonly string[]): boolean {
  const name = posix.basename(path);
  const [first = "", second = ""] = args.filter((arg) => !arg.startsWith("-"));
  if (name === "kexec") return !args.some((arg) => /^(-l|--load|-p)/.test(arg));
  if (name === "shutdown") return !args.some((arg) => ["-c", "-k", "--show"].includes(arg));
  if (name === "init" || name === "telinit") return first === "0" || first === "6";
  if (name === "systemctl") return POWER.test(first === "start" || first === "isolate" ? second : first);
  return POWER.test(name) || (/^[bo]$/.test(first) && args.some((arg) => arg.endsWith("/proc/sysrq-trigger")));
}

/**
 * @param command Shell text, or a command's words.
 * @param files What the overlay writes, by its path. A script that the command runs is read too.
 */
export function restartsServer(command: string | readonly string[], files: ReadonlyMap<string, string>): boolean {
  const unread = new Map(files);
  const scriptAt = (path = ""): string | undefined => {
    const found = [...unread].find(([each]) => each === path || posix.basename(each) === path.replace(/^\.\//, ""));
    if (found) unread.delete(found[0]);
    return found?.[1];
  };
  /** The shell text that a command runs in turn. */
  const innerScript = (words: readonly string[], previous: readonly string[] = []): string | undefined => {
    const [path = "", ...args] = programOf(words);
    const name = posix.basename(path);
    const [source, ...printed] = words[0] === "|" ? programOf(previous) : [];
    if (source === "echo" && (name === "at" || SHELL.test(name))) return printed.join(" ");
    if (name === "eval") return args.join(" ");
    if (!SHELL.test(name)) return scriptAt(path);
    const flag = args.findIndex((arg) => /^-[a-z]*c$/.test(arg));
    return flag < 0 ? scriptAt(args.find((arg) => !arg.startsWith("-"))) : args[flag + 1];
  };
  const restarts = (commands: readonly (readonly string[])[], depth: number): boolean =>
    commands.some((words, index) => {
      if (isRestart(programOf(words))) return true;
      const inner = depth < MAX_NESTING ? innerScript(words, commands[index - 1]) : undefined;
      return inner !== undefined && restarts(commandsIn(inner), depth + 1);
    });
  return restarts(typeof command === "string" ? commandsIn(command) : [command], 0);
}
