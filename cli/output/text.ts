import { escapeInJson } from "../../core/data";
import { UNPRINTABLE, printable } from "../../core/printable";

export type Style = "bold" | "dim" | "red" | "green" | "yellow" | "cyan";

/** Text never carries its own escape sequences: a printer strips them, and then adds those of the style. */
export type Span = string | { text: string; style: Style };
export type Line = Span | readonly Span[];

const styled = (style: Style) => (text: string) => ({ text, style });
export const bold = styled("bold");
export const dim = styled("dim");
export const red = styled("red");
export const green = styled("green");
export const yellow = styled("yellow");
export const cyan = styled("cyan");
export const mark = (isGood: boolean): Span => (isGood ? green("✓ ") : red("✗ "));

export function oneLine(text: string): string {
  return printable(text).replace(/\s+/g, " ").trim();
}

/** JSON that parses to the very same value, with whatever a terminal would act on written as an escape. */
export function toJson(value: unknown, indent = 2): string {
  return escapeInJson(JSON.stringify(value, null, indent), UNPRINTABLE);
}

export function spansOf(line: Line): readonly Span[] {
  return typeof line === "string" || "text" in line ? [line] : line;
}

export function textOf(span: Span): string {
  return typeof span === "string" ? span : span.text;
}

function rewrite(span: Span, change: (text: string) => string): Span {
  return typeof span === "string" ? change(span) : { ...span, text: change(span.text) };
}

/** Cuts a line down to `width` characters, the last of them an ellipsis. */
export function clip(line: Line, width: number): Span[] {
  const spans = spansOf(line);
  if ([...spans.map(textOf).join("")].length <= width) return [...spans];
  let room = Math.max(0, width - 1);
  const keep = (text: string): string => {
    const kept = [...text].slice(0, room);
    room -= kept.length;
    return kept.join("");
  };
  return [...spans.map((span) => rewrite(span, keep)), "…"];
}

/** The lines of a text, each behind `margin`. */
export function indented(text: string, margin: Span): Line[] {
  return printable(text)
    .trimEnd()
    .split("\n")
    .map((line) => [margin, line]);
}

/** Rows in aligned columns. The last cell of a row is not padded, so free text belongs there. */
export function table(rows: readonly (readonly Span[])[], margin = "  "): Line[] {
  const cells = rows.map((row) => row.map((cell) => rewrite(cell, (text) => printable(text).replace(/[\t\n]/g, " "))));
  const widths: number[] = [];
  for (const row of cells) {
    row.slice(0, -1).forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, textOf(cell).length)));
  }
  return cells.map((row) => {
    const last = row.findLastIndex((cell) => textOf(cell) !== "");
    const pad = (cell: Span, column: number): Span =>
      column === last ? cell : rewrite(cell, (text) => text.padEnd((widths[column] ?? 0) + 2));
    return [margin, ...row.slice(0, last + 1).map(pad)];
  });
}

/** A table under its heading, or the line `none` if it has no rows. */
export function listing(heading: readonly string[], rows: readonly (readonly Span[])[], none: Line): Line[] {
  return rows.length > 0 ? table([heading.map(dim), ...rows], "") : [none];
}

/** A table under its title, after a blank line. Nothing if it has no rows. */
export function section(title: Span, rows: readonly (readonly Span[])[]): Line[] {
  return rows.length > 0 ? ["", title, ...table(rows)] : [];
}

export function duration(milliseconds: number): string {
  if (milliseconds < 59_950) return `${(milliseconds / 1000).toFixed(1)}s`;
  const seconds = Math.round(milliseconds / 1000);
  return `${Math.floor(seconds / 60)}m${String(seconds % 60).padStart(2, "0")}s`;
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}
