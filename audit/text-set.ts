const PREFIX_LENGTH = 4;
/** A longer string is rare, and is searched for by itself. */
const LONGEST_INDEXED = 1024;
/** Up to this many, a search for each is faster than a pass over the text. */
const FEW = 200;

export type Match = [start: number, end: number];

/** Strings to look for in a text. The lines of a spec's secrets can have 100,000 encodings between them. */
export class TextSet {
  readonly #indexed = new Set<string>();
  readonly #lengthsByPrefix = new Map<string, number[]>();
  readonly #others = new Set<string>();

  add(text: string): void {
    if (text.length < PREFIX_LENGTH || text.length > LONGEST_INDEXED) return void this.#others.add(text);
    this.#indexed.add(text);
    const prefix = text.slice(0, PREFIX_LENGTH);
    const lengths = this.#lengthsByPrefix.get(prefix) ?? [];
    if (!lengths.includes(text.length)) this.#lengthsByPrefix.set(prefix, [...lengths, text.length]);
  }

  /** Every place where one of the strings stands, overlaps included, in no order. */
  matchesIn(text: string): Match[] {
    const matches: Match[] = [];
    const isFew = this.#indexed.size <= FEW;
    for (const each of [...this.#others, ...(isFew ? this.#indexed : [])]) {
      for (let at = text.indexOf(each); at !== -1; at = text.indexOf(each, at + 1))
        matches.push([at, at + each.length]);
    }
    for (let at = 0; !isFew && at + PREFIX_LENGTH <= text.length; at++) {
      for (const length of this.#lengthsByPrefix.get(text.slice(at, at + PREFIX_LENGTH)) ?? []) {
        const end = at + length;
        if (end <= text.length && this.#indexed.has(text.slice(at, end))) matches.push([at, end]);
      }
    }
    return matches;
  }
}
