import fc from "fast-check";
import { stripVTControlCharacters } from "node:util";
import { afterEach, describe, expect, it, vi } from "vitest";
import { Printer } from "../../cli/output/printer";
import { duration, red, table, toJson } from "../../cli/output/text";
import { ProgressView } from "../../cli/progress";
import { printable } from "../../core/printable";
import { Capture } from "./support";

const awkward = fc
  .array(fc.oneof(fc.string(), fc.constantFrom("\x1b", "\x1b[2J", "\x9b", "\x07", "\r", "\b", "\x7f", "\u202e", "é")))
  .map((parts) => parts.join(""));
const hasControls = (text: string) => /[\p{Cc}\u202e]/u.test(text.replace(/[\n\t]/g, ""));

describe("text", () => {
  it("loses what a terminal would act on, and keeps the rest", () => {
    expect(printable("\x1b[31mCafé\x1b[0m\x1b]0;title\x07\tok\r\n10%\r20%")).toBe("Café\tok\n10%\n20%");
    fc.assert(
      fc.property(awkward, (text) => !hasControls(printable(text))),
      { seed: 1 },
    );
  });

  it("stays exact in JSON, with the controls escaped", () => {
    fc.assert(
      fc.property(awkward, (text) => JSON.parse(toJson(text)) === text && !hasControls(toJson(text))),
      { seed: 1 },
    );
  });

  it("lines up a table by what is shown", () => {
    const stream = new Capture();
    const rows = [
      ["\x1b[1ma", "two\nlines"],
      ["long", "b"],
    ];
    new Printer(stream, {}).lines(table(rows));
    expect(stream.text).toBe("  a     two lines\n  long  b\n");
  });

  it("gives times in seconds, then minutes", () => {
    expect([40, 59_940, 59_960, 754_000].map(duration)).toEqual(["0.0s", "59.9s", "1m00s", "12m34s"]);
  });

  it.each([
    [{}, true, true],
    [{ NO_COLOR: "1" }, true, false],
    [{ TERM: "dumb" }, true, false],
    [{}, false, false],
  ])("with %j and terminal %s is coloured: %s", (env, terminal, coloured) => {
    const printer = new Printer(new Capture(terminal ? { columns: 80, rows: 24 } : undefined), env);
    expect(printer.format(red("x"))).toBe(coloured ? "\x1b[31mx\x1b[39m" : "x");
  });
});

/** What a terminal shows once it has carried out the moves of the cursor. */
function screen({ text }: Capture) {
  const rows: string[] = [];
  let at = 0;
  for (const piece of text.split(/(\n|\p{Cc}\[\d*[ABK])/u)) {
    const [, count, command] = /^\p{Cc}\[(\d*)([ABK])$/u.exec(piece) ?? [];
    if (piece === "\n") at++;
    else if (command === "A" || command === "B") at += Number(count) * (command === "A" ? -1 : 1);
    else if (command === "K") rows[at] = count === "2" ? "" : (rows[at] ?? "");
    else rows[at] = (rows[at] ?? "") + stripVTControlCharacters(piece);
  }
  return rows.slice(0, rows.findLastIndex(Boolean) + 1).map((row) => row.replace(/[⠀-⣿]/, "*"));
}

describe("progress", () => {
  afterEach(() => void vi.useRealTimers());

  function watch(terminal?: { columns: number; rows: number }) {
    vi.useFakeTimers();
    const stream = new Capture(terminal);
    const view = new ProgressView(new Printer(stream, {}));
    const phase = (server: string, name: string, state: "started" | "ok" | "failed" | "unchanged") =>
      view.onProgress({ type: "phase", server, phase: name, state });
    return { stream, view, phase };
  }

  it("is one timed line for each event in a log", () => {
    const { stream, view, phase } = watch();
    phase("web", "ready", "unchanged");
    phase("web", "tls", "started");
    vi.advanceTimersByTime(2500);
    phase("web", "tls", "failed");
    view.warn("no wildcard");
    view.warn("no wildcard");
    view.close();
    expect(stream.text.split("\n")).toEqual([
      "[  0.0s] web: ready unchanged",
      "[  0.0s] web: tls started",
      "[  2.5s] web: tls failed (2.5s)",
      "[  2.5s] warning: no wildcard",
      "",
    ]);
  });

  it("keeps each server's running phase ticking below the finished ones on a terminal", () => {
    const { stream, view, phase } = watch({ columns: 80, rows: 24 });
    phase("web", "ready", "started");
    phase("vpn", "ready", "started");
    vi.advanceTimersByTime(1000);
    phase("web", "ready", "ok");
    phase("web", "system", "started");
    vi.advanceTimersByTime(2000);
    expect(screen(stream)).toEqual([
      "✓   1.0s  web: ready",
      "*   3.0s  vpn: ready",
      "*   2.0s  web: system",
      "    3.0s  in all",
    ]);
    view.close();
    expect(screen(stream).slice(1)).toEqual(["!   3.0s  vpn: ready stopped", "!   2.0s  web: system stopped"]);
  });

  it("fits a small window", () => {
    const { stream, view, phase } = watch({ columns: 20, rows: 4 });
    for (const server of ["a", "b", "c", "d"]) phase(server, "healthcheck", "started");
    expect(screen(stream)).toEqual(["*   0.0s  a: healt…", "*   0.0s  b: healt…", "    0.0s  in all, …"]);
    view.close();
  });
});
