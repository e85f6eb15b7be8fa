import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { COMMENT_LIMIT, previewMarkdown } from "../../../tenants/preview/markdown";
import type { FilePreview } from "../../../tenants/preview/types";
import { rendered } from "../../support/gfm";

const NAME = "<script>alert(1)</script> | @everyone";
const OUR_TAGS = "h2 h3 p blockquote strong em ul li table thead tbody tr th td pre code details summary".split(" ");

/** A preview with `text` in every place that can hold a user's. */
function previewWith(text: string, changes: Partial<FilePreview> = {}): FilePreview {
  return {
    ...{ file: text, slug: "acme", name: text, status: "refused", error: text, cost: null },
    refusals: [{ path: text, message: text }],
    warnings: [text],
    dangers: [{ kind: "moved", message: "www.acme.example.com moves from the server a to b." }],
    resources: [{ action: "update", cloud: "linode", kind: "instance", label: "a", diff: `+${text}` }],
    phases: [
      {
        ...{ server: "a", phase: "services" },
        steps: [
          { step: text, change: "changed", files: [`/${text}`], diff: `+${text}` },
          { step: text, change: "same", files: [], diff: "" },
        ],
      },
    ],
    ...changes,
  };
}

describe("a preview in Markdown", () => {
  it("shows a name as the text that it is", () => {
    const page = rendered(previewMarkdown([previewWith(NAME), previewWith(NAME, { slug: null, name: null })]));
    expect(page.texts("h3")).toEqual([`${NAME}: would be refused`, `${NAME}: would be refused`]);
    expect(page.texts("td")).toHaveLength(4);
    expect(page.html).not.toContain("<script");
    expect(page.prose).not.toMatch(/@|script/);
    // The renderer would have let it through.
    expect(rendered(`### ${NAME}`).texts("script")).toEqual(["alert(1)"]);
  });

  it("has the same elements, and the same words outside code, whatever a user wrote", () => {
    const shape = (text: string) => {
      const { elements, prose } = rendered(
        previewMarkdown([previewWith(text), previewWith(text, { slug: null, name: null })]),
      );
      return { prose, tags: elements.map(({ tag, within }) => `${within} ${tag}`) };
    };
    const parts = [
      "`",
      "```",
      "`".repeat(90),
      "\n",
      "\r",
      "\n\n",
      "\\",
      "|",
      " ",
      "~~~",
      "</details>",
      "<!--",
      "[a](//b.c)",
      "@all",
      "#1",
      "&lt;",
      "x@y.zz",
      "\0",
      "\u202e",
      "$$",
      "*",
    ];
    const plain = shape("plain");
    expect(plain.tags.every((tag) => OUR_TAGS.includes(tag.split(" ")[1]!))).toBe(true);
    const texts = fc.shuffledSubarray([...parts, ...parts], { minLength: 1 }).map((chosen) => chosen.join(""));
    fc.assert(
      fc.property(texts, (text) => void expect(shape(text)).toEqual(plain)),
      { seed: 5, numRuns: 8 },
    );
  });

  it("makes no link, reference or emoji of a name in a danger", () => {
    const message = "The server gh-1 moves from 2001:100::1 to www.a, without these: _b_";
    const page = rendered(previewMarkdown([previewWith("a", { dangers: [{ kind: "moved", message }] })]));
    expect(page.texts("li")[0]).toBe(`acme: ${message}`);
    expect(page.prose).toContain("The server  moves from  to , without these: \n");
  });

  const long = Array.from({ length: 200 }, (_, line) => `+line ${line} of a file, in ünïcödé 🐝`).join("\n");
  const big = (index: number, changes = {}) =>
    previewWith("a name", {
      ...{ slug: `t${index}`, status: "update", refusals: [], error: null, dangers: [] },
      phases: [{ server: "a", phase: "tls", steps: [{ step: "file /x", change: "changed", files: [], diff: long }] }],
      ...changes,
    });

  it("fits a comment by cutting diffs, and keeps every warning and every tenant", () => {
    const doomed = big(9, { dangers: [{ kind: "removed", message: "The server db is deleted." }] });
    const markdown = previewMarkdown([...Array.from({ length: 9 }, (_, index) => big(index)), doomed]);
    expect(Buffer.byteLength(markdown)).toBeLessThanOrEqual(COMMENT_LIMIT);
    const page = rendered(markdown);
    expect(page.texts("li")).toEqual(["t9: The server db is deleted."]);
    expect([page.texts("tr").length, page.texts("h3").length, page.texts("details").length]).toEqual([11, 10, 10]);
    expect(page.texts("details").at(-1)).toContain("… and 188 more lines");
    // Nothing was left open around the last note.
    expect(page.elements.at(-1)).toMatchObject({ tag: "p", within: [], text: expect.stringContaining("Too long") });
  });

  it("counts the dangers that even so do not fit, at any limit", () => {
    const dangers = Array.from({ length: 15 }, () => ({
      kind: "removed" as const,
      message: "The server db is deleted.",
    }));
    const previews = Array.from({ length: 4 }, (_, index) => big(index, { dangers }));
    for (const limit of [2000, 2600, 2900, 3300]) {
      const markdown = previewMarkdown(previews, limit);
      expect(Buffer.byteLength(markdown)).toBeLessThanOrEqual(limit);
      const page = rendered(markdown);
      const more = /and (\d+) more/.exec(page.texts("li").at(-1)!)?.[1] ?? 0;
      expect(page.texts("li").filter((text) => text.includes("deleted")).length + Number(more)).toBe(60);
      expect(page.prose).toContain("60 destructive changes");
      expect(page.elements.at(-1)).toMatchObject({ tag: "p", within: [] });
    }
  });
});
