import { inspect } from "node:util";

export const MASK = "[redacted]";

/** A value that prints as its masked form, as a string, as JSON and under `inspect`. Only `reveal` gives it up. */
export class Secret {
  readonly #value: string;

  /** @param masked What to show in its place: for a file that holds secrets, the file with those left out. */
  constructor(
    value: string,
    readonly masked: string = MASK,
  ) {
    this.#value = value;
  }

  reveal(): string {
    return this.#value;
  }

  toString(): string {
    return this.masked;
  }

  toJSON(): string {
    return this.masked;
  }

  [inspect.custom](): string {
    return this.masked;
  }
}
