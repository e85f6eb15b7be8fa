import { expect, it } from "vitest";
import { carryPermissions, spentProblems } from "../../components/dynamic/spent-allow-replace";
import { parseSpec } from "../../spec/parse";
import { placementOf } from "../../spec/placement";

const outlineIn = (region: string) =>
  placementOf(
    parseSpec({ name: "A", baseDomain: "x.test", servers: [{ label: "web", region }] }, { keyOptional: true, env: {} }),
  );

/** Whether each of these edits in turn is refused. */
function refusals(first: { allowReplace: string[]; used?: string[] }, edits: [region: string, allow: string][]) {
  let accepted = { ...first, outline: outlineIn("a") };
  return edits.map(([region, allow]) => {
    const edit = { outline: outlineIn(region), allowReplace: allow.split(" ") };
    const proposed = { ...edit, ...carryPermissions(accepted, edit) };
    const isRefused = spentProblems(proposed).length > 0;
    if (!isRefused) accepted = proposed;
    return isRefused;
  });
}

it("lets a label in the stack's config replace a server once, until the key is changed", () => {
  const edits: [string, string][] = [
    ["a", "web"],
    ["b", "web"],
    ["b", "web"],
    ["c", "web"],
    ["c", "web again"],
    ["d", "web again"],
  ];
  expect(refusals({ allowReplace: [], used: [] }, edits)).toEqual([false, false, false, true, false, true]);
});

it("takes a label that release 0.1.0 had seen as used", () => {
  expect(refusals({ allowReplace: ["web"] }, [["b", "web"]])).toEqual([true]);
});
