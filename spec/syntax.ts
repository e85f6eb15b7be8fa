import type { ErrorCode, LineCounter, YAMLError } from "yaml";
import { MAX_DEPTH } from "../core/data";

const MAX_ERRORS_SHOWN = 5;

export const QUOTE_IT = "Put the value in single quotes.";
export const TOO_DEEP = `this is nested more than ${MAX_DEPTH} deep. Flatten it.`;
const NO_TABS = "YAML cannot be indented with tabs. Use spaces.";
const MISALIGNED = 'Line up the keys of one mapping, put a space after each colon, and quote a value that holds ": ".';

/** The parser's own messages quote the text, which may be a secret. */
const SYNTAX_ADVICE: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: NO_TABS,
  BAD_INDENT: "the indentation is off, or a bracket is not closed. Line it up with its neighbours.",
  BAD_DQ_ESCAPE: `a backslash in double quotes starts an escape, and this is not one. ${QUOTE_IT}`,
  BAD_SCALAR_START: `a bare value cannot start with this character. ${QUOTE_IT}`,
  TAG_RESOLVE_FAILED: `"!" starts a YAML tag, and this one is not known. ${QUOTE_IT}`,
  MISSING_CHAR: "a closing quote or bracket, a comma, a colon or a space is missing here or just before. Add it.",
  BLOCK_AS_IMPLICIT_KEY: `a key cannot start here. ${MISALIGNED}`,
  MULTILINE_IMPLICIT_KEY: `a key runs over several lines. ${MISALIGNED}`,
  RESOURCE_EXHAUSTION: TOO_DEEP,
};

const FALLBACK = "this is not valid YAML or JSON. Check the quotes, brackets and indentation.";

/** Mistakes that the parser reports only some lines later, and as a different error. */
const COMMON_MISTAKES: [RegExp, string][] = [
  [/^```/m, "this is a Markdown fence. Remove the lines of backticks."],
  [/^ *\/[/*]/m, 'a comment cannot start with "/". Remove it, or start it with "#".'],
  [/^ *\t[ \t]*[^\s#]/m, NO_TABS],
];

/** What to tell the user about the parser's errors in `text`: the first few, and one for a line. */
export function explainSyntax(
  text: string,
  errors: YAMLError[],
  lines: LineCounter,
): { offset: number; advice: string }[] {
  const sorted = errors.toSorted((a, b) => a.pos[0] - b.pos[0]);
  const lineOf = (offset: number): number => lines.linePos(offset).line;
  const byLine = new Map<number, { offset: number; advice: string }>();
  for (const { pos, code } of sorted) {
    if (!byLine.has(lineOf(pos[0])))
      byLine.set(lineOf(pos[0]), { offset: pos[0], advice: SYNTAX_ADVICE[code] ?? FALLBACK });
  }
  for (const [pattern, advice] of COMMON_MISTAKES) {
    const offset = text.search(pattern);
    // Tabs and slashes are allowed in a block of text, so they are blamed only where the parser stopped.
    if (offset === 0 || (offset > 0 && [0, -1].some((step) => byLine.has(lineOf(offset) + step))))
      return [{ offset, advice }];
  }
  return [...byLine.values()].slice(0, MAX_ERRORS_SHOWN);
}
