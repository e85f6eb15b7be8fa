/** Reads the engine's errors as a user should: each once, and without what Pulumi's bridge to Terraform wraps them in. */
import { unlessThrows } from "../core/errors";
import { typeOf } from "./checkpoint";

export interface Diagnostic {
  severity?: string;
  urn?: string;
  message?: string;
}

/** The bridge logs each error of a provider in one of these forms, and then returns it too. */
const LOGGED = /^(?:\S+\.go:\d+: sdk\.\w+: |\[ERROR\] )/;
const SUMMARY = /^(update|destroy|refresh|preview) failed$/;
const WRAPPERS = [
  LOGGED,
  /: provider=\w+@\S+$/,
  /\b(?:creating|updating|deleting|refreshing|reading|diffing) urn:pulumi:.*?: /g,
  /\d+ errors? occurred:\s*\* /g,
  /^\S+:\S+ resource '.*?' has a problem: /,
  /^failed to make http request: /,
];

export const textOf = ({ message = "" }: Diagnostic): string => message.replace(/<\{%.*?%\}>/g, "").trim();

/** Cloudflare's plugin prints the whole request's address and the whole reply. */
function withoutEnvelope(text: string): string {
  const [, method, path, status, body = ""] =
    /^(\w+) "\w+:\/\/[^/]*(?:\/client\/v4)?(.*?)": (\d+) [^{]*(\{.*\})$/s.exec(text) ?? [];
  const reasons = unlessThrows(() => {
    const { errors } = JSON.parse(body) as { errors: { code: number; message: string }[] };
    return errors.map(({ code, message }) => `${message} (code ${code})`).join("; ");
  });
  return reasons ? `${method} ${path} answered ${status}: ${reasons}` : text;
}

function unwrapped(message: string): string {
  const text = WRAPPERS.reduce((rest, wrapper) => rest.replace(wrapper, ""), message);
  return withoutEnvelope(text).replace(/\s*\n\t\* /g, "\n");
}

/**
 * The errors among the diagnostics.
 * @param subjectOf What to call the resource that one is about, if that is worth saying.
 */
export function describeErrors(
  diagnostics: readonly Diagnostic[],
  subjectOf: (urn: string) => string | undefined,
): string[] {
  const errors = diagnostics
    .filter(({ severity }) => severity === "error")
    .map((diagnostic) => ({ urn: diagnostic.urn ?? "", message: textOf(diagnostic) }))
    .filter(({ message }) => !SUMMARY.test(message));
  const returned = new Set(errors.filter(({ message }) => !LOGGED.test(message)).map(({ urn }) => urn));
  const described = errors
    .filter(({ urn, message }) => !(LOGGED.test(message) && returned.has(urn)))
    .map(({ urn, message }) => {
      // A command's error holds a server's output, in which nothing is the bridge's.
      if (typeOf(urn).startsWith("command:")) return message;
      const subject = subjectOf(urn);
      return subject ? `${subject}: ${unwrapped(message)}` : unwrapped(message);
    });
  return [...new Set(described)];
}
