import { execFileSync, spawn } from "node:child_process";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { readSpecFile } from "../../spec/file";
import { folder, parse, problemsOf, write } from "./helpers";

const read = (content: string | Buffer) => readSpecFile(write("tenant.yaml", content));
const refusal = (content: string | Buffer) => problemsOf(() => read(content)).join("\n");

const TENANT = { name: "Café €", sshPort: 2222, servers: [{ role: "app", label: "a" }] };
const YAML = "name: Café €\nsshPort: 2222\nservers:\n  - role: app\n    label: a\n";
const JSON_TEXT = JSON.stringify(TENANT, null, "\t");

describe.each([
  ["YAML", YAML],
  ["JSON", JSON_TEXT],
])("a %s file", (_, text) => {
  it.each([
    ["as it is", text],
    ["a BOM", `\uFEFF${text}`],
    ["UTF-16LE", Buffer.from(`\uFEFF${text}`, "utf16le")],
    ["UTF-16BE", Buffer.from(`\uFEFF${text}`, "utf16le").swap16()],
    ["UTF-16LE without a BOM", Buffer.from(text, "utf16le")],
    ["UTF-16BE without a BOM", Buffer.from(text, "utf16le").swap16()],
    ["Windows-1252", Buffer.from(text.replace("€", "\x80"), "latin1")],
    ["CRLF", text.replaceAll("\n", "\r\n")],
    ["CR", text.replaceAll("\n", "\r")],
    ["non-breaking spaces", text.replace(/[ \t](?!€)/g, "\u00a0")],
    ["document markers", `---\n${text}\n---\n`],
  ])("reads with %s", (_, content) => {
    expect(read(content)).toEqual(TENANT);
  });
});

describe("a tenant file", () => {
  it("keeps numbers and booleans as they were written where text is meant", () => {
    const env = {
      A: "007",
      B: "1.10",
      C: "1e3",
      D: "True",
      E: "0x1F",
      F: "12345678901234567890",
      G: "no",
      H: "2026-01-01",
      I: ".inf",
      J: "5",
    };
    const lines = Object.entries(env).map(([name, value]) => `    ${name}: ${value}\n`);
    const input = read(`name: 007\nregistry_password: 00012345\nprotect: TRUE\napp:\n  env:\n${lines.join("")}`);
    expect(parse(input as object)).toMatchObject({
      name: "007",
      slug: "007",
      registryPassword: "00012345",
      protect: true,
      app: { env },
    });
    expect(read('{"name": 1.10}')).toEqual({ name: "1.10" });
  });

  it("leaves non-breaking spaces inside values", () => {
    const text = 'a: x\u00a0y\nb: "\u00a0x:\u00a0"\nc: |\n  \u00a0k:\u00a0v\nd:\n  - x\u00a0y\n';
    expect(read(text)).toEqual({ a: "x\u00a0y", b: "\u00a0x:\u00a0", c: "\u00a0k:\u00a0v\n", d: ["x\u00a0y"] });
  });

  it("reads an inline compose file as it would a separate one", () => {
    expect(read("protect: True\napp:\n  compose: { init: True }")).toEqual({
      protect: "True",
      app: { compose: { init: true } },
    });
  });

  it.each([
    '"hunter2',
    "hunter2: x",
    "@hunter2",
    "!hunter2",
    "*hunter2",
    "&hunter2",
    '"\\hunter2"',
    "|hunter2",
    "'a'hunter2",
    "{A: pass,hunter2}",
    "{{ hunter2 }}",
    "[hunter2",
  ])("places the error in %s without showing it", (value) => {
    const problem = refusal(`name: a\nregistryPassword: ${value}`);
    expect(problem).toMatch(/tenant.yaml: line 2, column \d+: /);
    expect(problem).not.toContain("unter2");
  });

  const bomb = (wrap: (aliases: string) => string) =>
    [
      "a0: &a0 {k: v}",
      ...Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} ${wrap(Array(9).fill(`*a${n}`).join())}`),
    ].join("\n");

  it.each([
    [/line 2, column 1: this is a duplicate/, "name: a\nname: b"],
    [/line 1, column 15: this is a duplicate/, '{"name": "a", "name": "b"}'],
    [/line 3, column 1: a second document/, "name: a\n---\nname: b"],
    [/line 2.*tabs/, "app:\n\tport: 1"],
    [/line 3.*tabs/, "servers:\n  - role: app\n\tlabel: a"],
    [/line 1.*Markdown fence/, "```yaml\nname: a\nslug: a\n```"],
    [/line 1.*a comment cannot/, '// ours\n{\n"name": "a"\n}'],
    [/line 1.*a comment cannot/, '// ours\n{"name":"a"}'],
    [/aliases expand/, bomb((aliases) => `[${aliases}]`)],
    [/aliases expand/, bomb((aliases) => `{<<: [${aliases}]}`)],
    [/names no anchor/, "a: &a [*a]"],
    [/merges something/, "<<: 1"],
    [/nested more than 64/, `a: ${"[".repeat(100)}${"]".repeat(100)}`],
    [/is empty/, "# nothing\n"],
    [/must hold the keys/, "- name: a"],
    [/not a text file/, Buffer.from([0x50, 0x4b, 3, 4, 0, 0, 0, 0xdc, 0, 0])],
    [/over the limit of 1 MB/, "#".repeat(1024 * 1024 + 1)],
  ])("is refused with %s", (problem, content) => {
    expect(refusal(content)).toMatch(problem);
  });

  it("may be exactly 1 MB", () => {
    expect(read("name: a\n".padEnd(1024 * 1024, "#"))).toEqual({ name: "a" });
  });

  it("is explained when it is missing or a folder", () => {
    expect(problemsOf(() => readSpecFile(join(folder, "gone.yaml")))[0]).toMatch(/gone.yaml: there is no such file/);
    expect(problemsOf(() => readSpecFile(folder))[0]).toMatch(/is a folder/);
  });

  it.skipIf(process.platform === "win32")("is read from a pipe, but not from an endless device", () => {
    const pipe = join(folder, "pipe");
    execFileSync("mkfifo", [pipe]);
    spawn("cp", [write("piped.yaml", YAML), pipe]);
    expect(readSpecFile(pipe)).toEqual(TENANT);
    expect(problemsOf(() => readSpecFile("/dev/zero"))[0]).toMatch(/over the limit/);
  });
});

describe("a Pulumi stack file", () => {
  it("gives its tenant, as a mapping or as JSON text", () => {
    expect(read("config:\n  linode:token: {secure: v1}\n  hiveforge:tenant:\n    name: 007\n")).toEqual({
      name: "007",
    });
    expect(read(`config:\n  hiveforge:tenant: '{"name": "a"}'`)).toEqual({ name: "a" });
  });

  it("is refused if it has no tenant, or an encrypted one", () => {
    expect(refusal("config: {other: 1}")).toMatch(/no tenant/);
    expect(refusal("config:\n  hiveforge:tenant:\n    servers: [{ssh: {password: {secure: v1}}}]")).toMatch(
      /^servers\[0\].ssh.password: is a "secure:" value/,
    );
  });
});
