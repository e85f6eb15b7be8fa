import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import type { Command } from "commander";
import { describe, expect, it } from "vitest";
import { scripts } from "../package.json";
import { rendered } from "./support/gfm";
import { bothPrograms, COMMANDS } from "./support/programs";

const ROOT = join(__dirname, "..");

const manual = readdirSync(join(ROOT, "docs")).flatMap((name) => (name.endsWith(".md") ? [`docs/${name}`] : []));
const pages = new Map(
  ["README.md", "examples/fleet/README.md", ...manual].map((path) => [
    path,
    rendered(readFileSync(join(ROOT, path), "utf8")),
  ]),
);

const linksIn = (html: string) => [...html.matchAll(/<(?:a href|img src)="([^"]*)"/g)].map(([, link]) => link!);

/** As GitHub names them. */
const anchorsOf = (path: string) =>
  (pages.get(path)?.elements ?? [])
    .filter(({ tag }) => /^h\d$/.test(tag))
    .map(({ text }) =>
      text
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, "")
        .replaceAll(" ", "-"),
    );

function isBroken(page: string, link: string) {
  if (/^(https?|mailto):/.test(link)) return false;
  const [file, anchor] = link.split("#");
  const target = file ? resolve(ROOT, dirname(page), file) : join(ROOT, page);
  return !existsSync(target) || (anchor !== undefined && !anchorsOf(relative(ROOT, target)).includes(anchor));
}

const programs = await bothPrograms();

const flagsOf = (command: Command) => ["--help", ...command.options.map(({ long }) => long)];
const within = (command: Command): Command[] => [command, ...command.commands.flatMap(within)];
const flagsAmong = (words: string[]) => words.flatMap((word) => /^\[?(--[a-z][\w-]*)/.exec(word)?.[1] ?? []);

/** The words that name no command or flag. `a|b` offers a choice, and a word in capitals stands for any. */
function unknownIn(command: Command, [word = "", ...rest]: string[]): string[] {
  if (command.commands.length === 0 || !/^[a-z]/.test(word)) {
    return flagsAmong([word, ...rest]).filter((flag) => !within(command).flatMap(flagsOf).includes(flag));
  }
  return word.split("|").flatMap((name) => {
    const chosen = command.commands.find((each) => each.name() === name);
    return chosen ? unknownIn(chosen, rest) : [name];
  });
}

/** Texts of stored formats, and a boot entry's name. */
const NO_COMMAND = /^hiveforge (generation$|.*\bv?1\b)/;

/** Each use of the programs in some code, up to a comment, the next command, or `--`. A span may leave `hiveforge` out. */
function usesIn(code: string) {
  const text = code.replaceAll("\\\n", " ").replace(/"[^"\n]*"|'[^'\n]*'/g, "TEXT");
  const isBare =
    !text.includes("\n") && COMMANDS.some(({ name }) => text.startsWith(`${name} `) && text.includes("--"));
  const uses = (isBare ? `hiveforge ${text}` : text).matchAll(
    /(?<=^|npx |\$\(|&& |=\S+ )hiveforge(?:-admin)? [^\n#&;)]+/gm,
  );
  return [...uses].map(([use]) => use.split(/ -- | \| /)[0]!.trim()).filter((use) => !NO_COMMAND.test(use));
}

const mistakesIn = (code: string) => usesIn(code).flatMap((use) => unknownIn(programs, use.split(/ +/)));

/** A flag that a page names on its own may also be one of the project's scripts', Ansible's or Pulumi's. */
const scriptFiles = ["enrollment/agent", "tools/bench", "tools/campaign"].flatMap((folder) =>
  readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile()),
);
const scriptText = scriptFiles.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "utf8")).join("\n");
const isKnown = (flag: string) =>
  [...within(programs).flatMap(flagsOf), "--private-key", "--run-program"].includes(flag) ||
  // `parseArgs` names its options without the dashes.
  RegExp(`${flag}\\b|\\b${flag.slice(2)}"?: \\{ type`).test(scriptText);

describe("the manual", () => {
  it("is checked by rules that notice a mistake", () => {
    expect(mistakesIn("npm ci && npx hiveforge up a.yaml --lab --yes # or --this\nhiveforge lab off\n")).toEqual([
      "--yes",
      "off",
    ]);
    expect(["vpn add|drop TENANT --json", "hiveforge-admin up"].flatMap(mistakesIn)).toEqual(["drop", "up"]);
    expect(["spec.md#roles", "spec.md#rolls", "specs.md"].map((link) => isBroken("docs/cli.md", link))).toEqual([
      false,
      true,
      true,
    ]);
  });

  it("has every page in the README's table, and every command in its own", () => {
    const linked = linksIn(pages.get("README.md")!.html.split("<table>").at(-1)!);
    expect(manual.filter((page) => !linked.includes(page))).toEqual([]);
    const listed = pages
      .get("docs/cli.md")!
      .elements.filter(({ tag, within }) => tag === "code" && within.includes("td"));
    expect(COMMANDS.filter(({ name }) => !listed.some(({ text }) => text.split(" ")[0] === name))).toEqual([]);
  });

  describe.each([...pages])("%s", (path, page) => {
    it("links to files and headings that exist", () => {
      expect(linksIn(page.html).filter((link) => isBroken(path, link))).toEqual([]);
    });

    it("names commands, flags, scripts and test files that exist", () => {
      const code = page.texts("code");
      expect(code.flatMap(mistakesIn)).toEqual([]);

      const named = (pattern: RegExp) => [...code.join("\n").matchAll(pattern)].map(([, name]) => name!);
      expect(named(/npm run (?:-s |--silent )?([a-z][\w:-]*)/g).filter((name) => !(name in scripts))).toEqual([]);
      const files = named(/(?<![\w/])((?:test|tools|examples)\/[\w./-]+\.\w+)/g);
      expect(files.filter((file) => !existsSync(join(ROOT, file)))).toEqual([]);

      const alone = code.filter((text) => text.startsWith("--")).flatMap((text) => flagsAmong(text.split(" ")));
      expect(alone.filter((flag) => !isKnown(flag))).toEqual([]);
    });
  });
});
