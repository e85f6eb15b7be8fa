import { escapeInJson } from "../core/data";
import { MASK } from "../core/secret";
import { toJsonData } from "./canonical";
import { TextSet } from "./text-set";

/** A shorter secret is not looked for: masking it would shred the text, and the gaps would spell it out. */
export const SHORTEST_SECRET = 4;

/** From this length on, a secret or one line of it does not turn up by chance. */
export const DISTINCTIVE_LENGTH = 16;

const SECRET_NAME = /(?:password|passwd|passphrase|secret|token|(?:private|api|secret|access|audit)key)s?$/;

/** Fields that readers go by. A secret that is short or a common word leaves them alone. */
const STRUCTURAL = new Set([
  ...["ts", "tenant", "run", "actor", "prev_sig", "sig"],
  ...["kind", "status", "server", "phase", "step", "event", "operation"],
]);

/** The forms in which a secret may turn up in text, longest first. None for a secret below the floor. */
export function encodingsOf(secret: string): string[] {
  if (secret.trim().length < SHORTEST_SECRET) return [];
  const longLines = secret
    .split(/[\r\n]+/)
    .map((line) => line.trim())
    .filter((line) => line.length >= DISTINCTIVE_LENGTH);
  const forms = [...new Set([secret, secret.trim(), ...longLines])].flatMap((raw) => {
    // No quoting changes these characters.
    if (/^[\w.-]+$/.test(raw)) return [raw, ...base64Forms(raw)];
    const text = Buffer.from(raw).toString();
    return [raw, text, text.replaceAll("'", "'\\''"), ...jsonForms(text), ...urlForms(text), ...base64Forms(text)];
  });
  return [...new Set(forms)].sort((a, b) => b.length - a.length);
}

/** As JavaScript, Python and Go write it. */
function jsonForms(text: string): string[] {
  const escaped = JSON.stringify(text).slice(1, -1);
  return [escaped, escapeInJson(escaped, /[\u007f-\uffff]/g), escapeInJson(escaped, /[<>&]/g)];
}

function urlForms(text: string): string[] {
  const component = encodeURIComponent(text);
  const strict = component.replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
  const form = new URLSearchParams({ "": text }).toString().slice(1);
  return [
    component,
    strict,
    strict.replaceAll("%20", "+"),
    strict.replaceAll("%2F", "/"),
    form,
    encodeURI(text),
  ].flatMap((encoded) => [encoded, encoded.replace(/%[0-9A-F]{2}/g, (escape) => escape.toLowerCase())]);
}

/** Inside a longer text a secret starts at one of three alignments, and shares its end characters with neighbours. */
function base64Forms(text: string): string[] {
  const bytes = Buffer.from(text);
  const whole = bytes.toString("base64");
  const embedded = [0, 1, 2].map((shift) =>
    Buffer.concat([Buffer.alloc(shift), bytes])
      .toString("base64")
      .slice(Math.ceil((shift * 4) / 3), Math.floor(((shift + bytes.length) * 4) / 3)),
  );
  return [whole, whole.replace(/=+$/, ""), ...embedded].flatMap((form) => [
    form,
    form.replaceAll("+", "-").replaceAll("/", "_"),
  ]);
}

/** Masks a set of secrets, working out their encodings once. */
export class Redactor {
  readonly #forms = new TextSet();
  readonly #distinctiveForms = new TextSet();

  constructor(secrets: Iterable<string>) {
    this.add(secrets);
  }

  add(secrets: Iterable<string>): void {
    for (const secret of secrets) {
      for (const form of encodingsOf(secret)) {
        this.#forms.add(form);
        if (secret.trim().length >= DISTINCTIVE_LENGTH) this.#distinctiveForms.add(form);
      }
    }
  }

  text(text: string): string {
    return mask(text, this.#forms);
  }

  value<T>(value: T): T {
    return this.#walk(toJsonData(value), "") as T;
  }

  #walk(value: unknown, field: string): unknown {
    if (value === null || value === undefined || typeof value === "boolean") return value;
    if (SECRET_NAME.test(field.toLowerCase().replace(/[^a-z0-9]/g, ""))) return MASK;
    if (typeof value === "string") return mask(value, STRUCTURAL.has(field) ? this.#distinctiveForms : this.#forms);
    if (typeof value !== "object") return value;
    if (Array.isArray(value)) return value.map((item) => this.#walk(item, ""));
    return Object.fromEntries(
      Object.entries(value).map(([name, item]) => [mask(name, this.#distinctiveForms), this.#walk(item, name)]),
    );
  }
}

/** Finds every match before it masks any, so that of two secrets that overlap no part is left. */
function mask(text: string, forms: TextSet): string {
  const matches = forms.matchesIn(text);
  let masked = "";
  let done = 0;
  for (const [start, end] of matches.sort(([a], [b]) => a - b)) {
    if (start >= done) masked += text.slice(done, start) + MASK;
    done = Math.max(done, end);
  }
  return masked + text.slice(done);
}

export function redactText(text: string, secrets: Iterable<string>): string {
  return new Redactor(secrets).text(text);
}

/** A copy of `value` as JSON data, with the secrets masked, and every field that is named like one. */
export function redact<T>(value: T, secrets: Iterable<string> = []): T {
  return new Redactor(secrets).value(value);
}
