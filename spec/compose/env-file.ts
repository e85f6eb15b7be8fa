/** Reads `.env` and each `env_file` as Compose v2 does. v1 reads them otherwise, so no server is left to read one. */
import { MAX_VARIABLE_BYTES } from "../variable-limits";
import { bounded, expand, type Lookup, UNKNOWN } from "./interpolation";

export interface EnvEntry {
  value: string;
  /** Why the value cannot be used. It gives the line, and nothing of what the line holds. */
  fault?: string;
}

export interface EnvFile {
  entries: Map<string, EnvEntry>;
  /** The same for the first line that is no variable at all. Reading stops there. */
  fault?: string;
}

const GAP = /\s*(?:#[^\n]*)?/y;
const NAME = /(?:export[^\S\n]+)?([\p{L}\p{N}_.[\]-]+)[^\S\n]*(?:([=:])[^\S\n]*|(?=\n|$))/uy;
const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v", $: "$$" };
const KEEP_DOLLAR = 'If the "$" is part of the value, put the value in single quotes.';

/**
 * @param lookup The variables from outside the file. They come before the file's own.
 * @param isRaw For `format: raw`, in which a value is the rest of its line.
 */
export function parseEnvFile(text: string, lookup: Lookup, isRaw = false): EnvFile {
  const entries = new Map<string, EnvEntry>();
  let [at, line] = [0, 1];
  let inherited: string | undefined;
  const known = bounded((name) => {
    const outer = lookup(name);
    if (outer === undefined) inherited ??= entries.get(name)?.fault;
    return outer ?? entries.get(name)?.value;
  });
  const advance = (to: number): void => {
    for (; at < to; at++) if (text[at] === "\n") line++;
  };
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (match) advance(pattern.lastIndex);
    return match;
  };

  for (;;) {
    while (take(GAP)?.[0]);
    if (at >= text.length) return { entries };
    const where = `line ${line}`;
    const [, name, separator] = take(NAME) ?? [];
    if (name === undefined) return { entries, fault: `${where} is not NAME=value. Mend it, or start it with "#".` };
    if (!separator) {
      const value = lookup(name);
      if (value !== undefined) entries.set(name, { value });
      continue;
    }
    const quote = isRaw ? undefined : ['"', "'"].find((mark) => text[at] === mark);
    const end = quote ? closingQuote(text, at) : at;
    if (end === -1) return { entries, fault: `${where} opens a quote that is never closed. Close it.` };
    const written = quote ? text.slice(at + 1, end) : (take(/[^\n]*/y)?.[0] ?? "");
    if (quote) advance(end + 1);

    inherited = undefined;
    const plain = isRaw ? written : unquoted(written, quote);
    const entry = isRaw || quote === "'" ? { value: plain } : expanded(plain, known, where);
    const fault = entry.fault ?? inherited ?? faultOfValue(entry.value, where);
    entries.set(name, fault ? { value: UNKNOWN, fault } : entry);
  }
}

function closingQuote(text: string, start: number): number {
  for (let at = start + 1; at < text.length; at++) {
    if (text[at] === "\\") at++;
    else if (text[at] === text[start]) return at;
  }
  return -1;
}

function unquoted(written: string, quote: string | undefined): string {
  if (!quote) return (written.split(" #", 1)[0] ?? "").trimEnd();
  return written.replace(/\\(0[0-3][0-7]{2}|[^])/g, (escape, code: string) => {
    if (code === quote) return quote;
    if (quote === "'") return escape;
    if (code.length > 1) return String.fromCharCode(parseInt(code, 8));
    return code === "\\" ? code : (ESCAPES[code] ?? escape);
  });
}

function expanded(template: string, lookup: Lookup, where: string): EnvEntry {
  const { text: value, unset, required, isMalformed } = expand(template, lookup);
  if (isMalformed) return { value, fault: `${where} has a "\${" that is no variable. ${KEEP_DOLLAR}` };
  if (unset.length + required.length === 0) return { value };
  // What follows a "$" may be the rest of a password, so the variable is not named.
  return { value, fault: `${where} uses a variable that has no value. Set it in app.env. ${KEEP_DOLLAR}` };
}

function faultOfValue(value: string, where: string): string | undefined {
  if (value.length > MAX_VARIABLE_BYTES || Buffer.byteLength(value) > MAX_VARIABLE_BYTES)
    return `${where} has a value over the limit of ${MAX_VARIABLE_BYTES} bytes. Mount it as a file.`;
  return value.includes("\0") ? `${where} holds a NUL character. Save the file as UTF-8 text.` : undefined;
}
