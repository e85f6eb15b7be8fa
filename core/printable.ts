import { stripVTControlCharacters } from "node:util";

/** Control characters other than tab and line feed, and the marks that reorder text on the screen. */
export const UNPRINTABLE = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

export function printable(text: string): string {
  // Output that redraws a line with carriage returns stays readable as several lines.
  return stripVTControlCharacters(text)
    .replace(/\r+\n?/g, "\n")
    .replace(UNPRINTABLE, "");
}
