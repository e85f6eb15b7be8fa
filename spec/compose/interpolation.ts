/** `$NAME` and `${NAME:-default}`, as Compose v2 reads them. */

export type Lookup = (name: string) => string | undefined;

/** Stands for a value that exists but is not known yet, such as a generated secret. No check looks at text that has it. */
export const UNKNOWN = "\uffff";

export const isUnknown = (value: unknown): boolean => typeof value === "string" && value.includes(UNKNOWN);

export interface Expansion {
  text: string;
  /** The variables that have no value and no default. Compose puts nothing in their place. */
  unset: string[];
  /** Those of `${NAME:?}` that have no value. Compose stops at them. */
  required: string[];
  isMalformed: boolean;
}

const MAX_NESTING = 32;

export function expand(template: string, lookup: Lookup, depth = 0): Expansion {
  const result: Expansion = { text: "", unset: [], required: [], isMalformed: false };
  const start = /\$(?:\$|([A-Za-z_]\w*)|\{)/g;
  let done = 0;
  for (let match; (match = start.exec(template)); start.lastIndex = done) {
    result.text += template.slice(done, match.index);
    done = start.lastIndex;
    if (match[0] === "$$") {
      result.text += "$";
      continue;
    }
    let inside = match[1];
    if (inside === undefined) {
      const end = closingBrace(template, done);
      inside = end === -1 ? "" : template.slice(done, end);
      done = end + 1;
    }
    const [, name, colon, operator, rest = ""] = /^([A-Za-z_]\w*)(?:(:?)([-+?])([^\n]*))?$/.exec(inside) ?? [];
    const other = name !== undefined && depth < MAX_NESTING ? expand(rest, lookup, depth + 1) : undefined;
    if (name === undefined || !other || other.isMalformed) return { ...result, text: UNKNOWN, isMalformed: true };

    const value = lookup(name);
    const isSet = value !== undefined && !(colon && value === "");
    const takesOther = operator === "-" ? !isSet : operator === "+" && isSet;
    const isMissing = !isSet && (operator === undefined || operator === "?");
    if (isMissing) result[operator ? "required" : "unset"].push(name);
    // Compose reads a default even where it does not use it.
    for (const each of other.required) result.required.push(each);
    for (const each of takesOther ? other.unset : []) result.unset.push(each);
    result.text += takesOther ? other.text : isMissing ? UNKNOWN : (value ?? "");
  }
  result.text += template.slice(done);
  return result;
}

/** Braces nest. Where one is never closed, Compose takes the last closing brace that there is. */
function closingBrace(text: string, from: number): number {
  let [open, last] = [1, -1];
  for (let at = from; at < text.length && open > 0 && text[at] !== "\n"; at++) {
    if (text[at] === "{") open++;
    if (text[at] === "}") [open, last] = [open - 1, at];
  }
  return last;
}

const MAX_EXPANDED_LENGTH = 32 * 1024 * 1024;

/** A small file can name a long value so often that memory runs out. Past a total, every value counts as unknown. */
export function bounded(lookup: Lookup): Lookup {
  let total = 0;
  return (name) => {
    const value = lookup(name);
    total += value?.length ?? 0;
    return value && total > MAX_EXPANDED_LENGTH ? UNKNOWN : value;
  };
}
