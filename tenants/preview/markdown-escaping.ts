/** Writes text into GitHub's Markdown so that it stays text: no markup, link, mention or reference comes of it. */

/** Control characters, and the marks that reorder text on the screen. */
const UNPRINTABLE = /(?![\t\n])[\p{Cc}\p{Cs}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
const MAX_SPAN = 200;
const MAX_LINE = 500;

function clip(text: string, length: number): string {
  if (text.length <= length) return text;
  const characters = [...text.slice(0, 2 * length + 2)];
  return characters.length > length ? `${characters.slice(0, length).join("")}…` : text;
}

/** GitHub's parser reads no run of backticks past a certain length as a delimiter, so none may need one so long. */
const printable = (text: string): string => text.replace(UNPRINTABLE, "\ufffd").replace(/`{20}(?=`)/g, "$&\u200b");

function ticksAround(text: string, fewest: number): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  return "`".repeat(Math.max(fewest, longest + 1));
}

/** One line, as code: the one place where GitHub makes nothing of an `@`. Not for a table's cell. */
export function code(text: string): string {
  const line = clip(printable(text.replace(/[\t\n]/g, " ")), MAX_SPAN);
  const ticks = ticksAround(line, 1);
  return /^[` ]|[` ]$|^$/.test(line) ? `${ticks} ${line} ${ticks}` : `${ticks}${line}${ticks}`;
}

/** A block of at most `maxLines` lines, which says how many more there were. */
export function fenced(text: string, language: "diff" | "text", maxLines = Infinity): string {
  const lines = text.split("\n");
  const kept = lines.slice(0, maxLines).map((line) => clip(printable(line), MAX_LINE));
  if (lines.length > maxLines) kept.push(`… and ${lines.length - maxLines} more lines`);
  const body = kept.join("\n");
  const fence = ticksAround(body, 3);
  return `${fence}${language}\n${body}\n${fence}`;
}

/** A sentence of our own, whose only variable parts are checked names: of servers, hosts and volumes. */
export function sentence(text: string): string {
  return text.replace(/\S*(?:\.|:|gh-)\S*[^\s.,]|\S*[\\`*_[\]<>&|~@#$]\S*/gi, code);
}

export function details(summary: string, body: string): string {
  return `<details><summary>${summary}</summary>\n\n${body}\n\n</details>`;
}
