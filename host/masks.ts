/** What a server is told to mask in a phase's output. */
import { encodingsOf } from "../audit/redact";
import type { Secret } from "../core/secret";

export interface Masks {
  forms: string[];
  /** Where `forms` holds only beginnings: for each, the bytes of the whole, or 0 if it is whole. */
  lengths: number[];
}

/** A secret has about ten forms, and the engine copies a phase's input many times: 1 MB of secrets took it 2 GB. */
const LARGEST_WHOLE = 256 * 1024;
const [SHORTEST_START, LONGEST_START] = [16, 256];

function startOf(form: string): string {
  const length = Math.min(Math.max(form.length >> 3, SHORTEST_START), LONGEST_START);
  return form.slice(0, length).replace(/\p{Cs}$/u, "");
}

/** If the forms are large, the server looks for how each begins, and masks from there for as long as the form is. */
export function masksOf(secrets: readonly Secret[]): Masks {
  const forms = [...new Set(secrets.flatMap((secret) => encodingsOf(secret.reveal())))];
  if (forms.reduce((size, form) => size + form.length, 0) <= LARGEST_WHOLE) return { forms, lengths: [] };
  const starts = new Map<string, number>();
  for (const form of forms) {
    const start = startOf(form);
    starts.set(start, Math.max(starts.get(start) ?? 0, start === form ? 0 : Buffer.byteLength(form)));
  }
  return { forms: [...starts.keys()], lengths: [...starts.values()] };
}
