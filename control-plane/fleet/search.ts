/** Turns a search into PostgreSQL's patterns, so that neither an extension nor the database's locale is needed. */
import { domainToASCII } from "node:url";

/** PostgreSQL keeps 32 compiled patterns, and would compile any more again for each row. */
const MAX_WORDS = 16;
const ACCENTS = /[\u0300-\u036f]/g;
/** The letters that Unicode does not take apart. */
const PLAIN: Record<string, string> = {
  ...{ ø: "o", ł: "l", đ: "d", ð: "d", ħ: "h", ı: "i", ς: "σ", "’": "'" },
  ...{ ß: "ss", æ: "ae", œ: "oe", þ: "th" },
};
/** Latin, Greek and Cyrillic with their extensions, and punctuation. */
const LAST_FOLDED = 0x2020;

function fold(text: string): string {
  const bare = text.normalize("NFD").replace(ACCENTS, "").normalize("NFC").toLowerCase();
  return [...bare].map((letter) => PLAIN[letter] ?? letter).join("");
}

let spellings: Map<string, string> | undefined;

/** Every character that folds to `folded`. */
function spellingsOf(folded: string): string {
  if (!spellings) {
    spellings = new Map();
    for (let code = 0x21; code < LAST_FOLDED; code++) {
      const character = String.fromCodePoint(code);
      spellings.set(fold(character), (spellings.get(fold(character)) ?? "") + character);
    }
  }
  return spellings.get(folded) ?? folded;
}

const anyOf = (folded: string): string => `[${spellingsOf(folded).replace(/[\\[\]^-]/g, "\\$&")}][\u0300-\u036f]*`;

function patternOf(word: string): string {
  return word.replace(/ss|ae|oe|th|./gsu, (part) => {
    const letters = [...part].map(anyOf).join("");
    return [...part].length === 1 ? letters : `(?:${letters}|${anyOf(part)})`;
  });
}

/** `$1` to `$3` are what `searchValues` gives. */
export const MATCHES_SEARCH = `((name || ' ' || slug) ~ ALL($1::text[])
  OR strpos(url, $2::text) > 0 OR url = ANY($3::text[]) OR $2::text = ANY(domains))`;

/**
 * Each word must be in the name or the slug, whatever its case and accents. Text with a dot may also be a URL, part of
 * the tenant's host name, or a name under that.
 */
export function searchValues(search: string): [patterns: string[], host: string | null, urls: string[]] {
  const words = new Set(fold(search).match(/\S+/g));
  const typed = /^(?:\w+:\/\/)?([^\s/:?#]+\.[^\s/:?#]*)(?:[/:?#]\S*)?$/.exec(search.trim())?.[1];
  const host = typed && (/^[!-~]+$/.test(typed) ? typed.toLowerCase() : domainToASCII(typed));
  const labels = host ? host.replace(/\.$/, "").split(".") : [];
  const urls = labels.map((_, from) => `https://${labels.slice(from).join(".")}`);
  return [[...words].slice(0, MAX_WORDS).map(patternOf), host || null, urls];
}
