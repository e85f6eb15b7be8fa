import fc from "fast-check";
import { expect, it } from "vitest";
import { TextSet } from "../../audit/text-set";

const word = (minLength: number, maxLength: number) =>
  fc.string({ unit: fc.constantFrom("a", "b", "é"), minLength, maxLength, size: "max" });

it.each([5, 400])("finds every place of each of %i strings", (count) => {
  const strings = fc.uniqueArray(word(1, 12), { minLength: count, maxLength: count });
  const property = fc.property(strings, word(0, 60), (wanted, text) => {
    const set = new TextSet();
    for (const each of wanted) set.add(each);
    const expected = wanted.flatMap((each) =>
      [...text].flatMap((_, at) => (text.startsWith(each, at) ? [[at, at + each.length]] : [])),
    );
    expect(set.matchesIn(text).sort()).toEqual(expected.sort());
  });
  fc.assert(property, { seed: 2026, numRuns: 30 });
});
