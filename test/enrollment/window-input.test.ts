import { build } from "esbuild";
import fc from "fast-check";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text as textOf } from "node:stream/consumers";
import { describe, expect, it, onTestFinished } from "vitest";
import { formatSeconds, parseSeconds } from "../../cli/seconds";
import { InputError } from "../../core/errors";
import { readCertificates, storageFrom } from "../../enrollment/admin/input";
import { parseOrganisation } from "../../enrollment/organisation/chain";
import { pack, unpack } from "../../enrollment/shards/archive";
import { parseBucket } from "../../enrollment/shards/s3";
import { parseSlots } from "../../enrollment/token/tool";
import { callWindow, serveControls } from "../../enrollment/window/socket";
import type { WindowControls } from "../../enrollment/window/types";
import { ROOT, workspace } from "../cli/support";

const SEEDED = { seed: 6, numRuns: 100 };
const RECORD = readFileSync(join(__dirname, "v1/organisation.json"), "utf8");
const anyText = fc.string({ unit: "binary" });

/** What `parse` gives, or undefined if it refuses in the proper way. */
function orRefusal<T>(parse: () => T) {
  try {
    return parse();
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

describe("an organisation's record", () => {
  const genuine = parseOrganisation(RECORD, "file");

  it("says the same after any edit, or is refused", () => {
    const property = fc.property(fc.nat(RECORD.length), fc.nat(3), fc.string({ maxLength: 2 }), (at, cut, added) => {
      const read = orRefusal(() => parseOrganisation(RECORD.slice(0, at) + added + RECORD.slice(at + cut), "file"));
      if (read) expect({ ...read, revisions: [] }).toEqual({ ...genuine, revisions: [] });
    });
    fc.assert(property, SEEDED);
  });

  it("is refused with revisions left out or reordered, as any other JSON is, and from a later version", () => {
    const [first, second] = genuine.revisions;
    const parse = (data: unknown) => () => parseOrganisation(JSON.stringify(data), "file");
    for (const revisions of [[], [second], [second, first], [first, second, second]]) {
      expect(parse({ version: 1, revisions })).toThrow(InputError);
    }
    fc.assert(
      fc.property(fc.jsonValue(), (revisions) => orRefusal(parse({ version: 1, revisions })) === undefined),
      SEEDED,
    );
    expect(parse({ version: 2 })).toThrow("written by a newer hiveforge");
  });

  it("gives up its CA's certificate from DER, and from PEM however it was saved", () => {
    const path = join(workspace().folder, "certificate");
    const pem = genuine.caCertificate;
    const read = (content: Buffer) => (writeFileSync(path, content), orRefusal(() => readCertificates(path)));
    expect(read(new X509Certificate(pem).raw)).toEqual([pem]);
    const forms = [
      fc.string(),
      fc.constantFrom("\n", "\r\n", " \n  ", " "),
      fc.constantFrom("utf8", "utf16le"),
    ] as const;
    const property = fc.property(...forms, fc.nat(pem.length - 2), (note, lineEnd, encoding, cut) => {
      expect(read(Buffer.from(`\ufeff${note}\n${pem}`.replaceAll("\n", lineEnd), encoding))).toEqual([pem]);
      expect(read(Buffer.from(pem.slice(0, cut)))).toBeUndefined();
    });
    fc.assert(property, { ...SEEDED, numRuns: 30 });
  });
});

describe("an archive", () => {
  it("gives back its files, and nothing if it is cut short or padded", () => {
    const files = fc.dictionary(fc.stringMatching(/^(images\/)?[a-z][a-z0-9.-]{0,8}$/), fc.uint8Array());
    const property = fc.property(files, fc.nat(), (given, at) => {
      const held = new Map(Object.entries(given).map(([name, data]) => [name, Buffer.from(data)]));
      const archive = pack(held);
      expect(unpack(archive)).toEqual(held);
      expect(() => unpack(archive.subarray(0, at % archive.length))).toThrow("not in a form");
      expect(() => unpack(Buffer.concat([archive, Buffer.of(0)]))).toThrow("not in a form");
    });
    fc.assert(property, SEEDED);
  });

  it.each(["../a", "/a", "a/../../b", "a/..", "", "a\n"])("refuses the name %j", (name) => {
    expect(() => unpack(Buffer.from(`${JSON.stringify({ version: 1, files: [[name, 0]] })}\n`))).toThrow(
      "not in a form",
    );
  });
});

it("reads pkcs11-tool's tokens whatever their labels, and finds none in other text", () => {
  const token = fc.record({
    label: fc.string().map((label) => label.trim()),
    serial: fc.stringMatching(/^[0-9a-f]{1,16}$/),
  });
  const property = fc.property(fc.array(token), anyText, (tokens, noise) => {
    const sections = tokens.map(
      ({ label, serial }, slot) =>
        `Slot ${slot} (0x${slot}a): Reader\n  token label        : ${label}\n` +
        `  token flags        : login required, final user PIN try\n  serial num         : ${serial}\n`,
    );
    const listing = `Available slots:\n${sections.join("")}Slot 99 (0x1): Reader\n  token state:   uninitialized\n`;
    const flags = ["login required", "final user PIN try"];
    expect(parseSlots(listing)).toEqual(
      tokens.map((each, slot) => ({ ...each, id: `0x${slot}a`, reader: "Reader", flags })),
    );
    expect(parseSlots(noise)).toEqual([]);
  });
  fc.assert(property, SEEDED);
});

it("reads any time that it writes, and otherwise only one in range", () => {
  const property = fc.property(
    fc.integer({ min: 1, max: 604_800 }),
    fc.stringMatching(/^[-\d.dhms ]*$/),
    (seconds, text) => {
      expect(parseSeconds(formatSeconds(seconds), "--for")).toBe(seconds);
      const read = orRefusal(() => parseSeconds(text, "--for")) ?? 1;
      return Number.isInteger(read) && read >= 1 && read <= 604_800;
    },
  );
  fc.assert(property, SEEDED);
  expect(
    ["90", "1.5h", "0s", "8d", ""].map((text) => orRefusal(() => parseSeconds(text, "--for"))).filter(Boolean),
  ).toEqual([]);
});

describe("a store's address", () => {
  it("names a bucket on the host that it gives, or is refused", () => {
    expect(parseBucket("s3:https://s3.example.test/b/x/y/?credentials=WEST")).toEqual({
      url: "https://s3.example.test/b",
      prefix: "x/y/",
      credentials: "WEST",
    });
    const tail = fc.array(fc.oneof(fc.constantFrom("/", "..", "?", "#", "region=", "b", "%2e", "@"), anyText));
    const property = fc.property(tail, (parts) => {
      const bucket = orRefusal(() => parseBucket(`s3:https://s3.example.test/${parts.join("")}`));
      if (bucket)
        expect(`${bucket.url}/${bucket.prefix}`).toMatch(/^https:\/\/s3\.example\.test\/((?!\.\.\/)[\w.-]+\/)+$/);
    });
    fc.assert(property, SEEDED);
  });

  it("is refused with a password, which is not repeated, or when two name one place", () => {
    const { folder } = workspace();
    symlinkSync(folder, join(folder, "link"));
    expect(() => storageFrom({}, ["s3:https://me:hunter2@example.test/b"])).toThrow(/^(?!.*hunter2).*holds a password/);
    expect(() => storageFrom({}, ["s3://bucket"])).toThrow("s3:https://HOST/BUCKET");
    expect(() => storageFrom({}, [folder, join(folder, "link/")])).toThrow("is given twice");
    expect(() => storageFrom({}, [folder], 2)).toThrow("must be from 1 to 1");
  });
});

it("answers any line on the control socket with an error, and goes on serving", async () => {
  const { folder } = workspace();
  onTestFinished(await serveControls(folder, { status: async () => ({ admin: "alice" }) } as WindowControls));
  const named = fc
    .constantFrom("constructor", "__proto__", "toString")
    .map((name) => JSON.stringify({ version: 1, name }));
  const property = fc.asyncProperty(fc.oneof(anyText, fc.json(), named), async (line) => {
    const socket = connect(join(folder, "control.sock"));
    socket.write(`${line}\n`);
    expect(await textOf(socket)).toContain("does not understand");
  });
  await fc.assert(property, { ...SEEDED, numRuns: 40 });
  const endless = connect(join(folder, "control.sock"));
  endless.resume().write("x".repeat(2 ** 21));
  await once(endless, "close").catch(() => undefined);
  expect(await callWindow(folder, "status")).toEqual({ admin: "alice" });
});

it.each([
  [["--pin", "123456"], "unknown option '--pin'"],
  [[], "Pipe the PIN in, with --pin-stdin"],
  [["--advertise", "0.0.0.0:7443"], "that other machines can connect to"],
  [["--listen", "[::]:7443"], "add --advertise"],
  [["--pending", "soon"], "--pending"],
  ...["10.214", "10.214.0.0/24", "10.256.0.0/16", "10.010.0.0/16", "8.8.0.0/16"].map((range): [string[], string] => [
    ["--tunnel-range", range],
    "not a private IPv4 /16",
  ]),
  [["--tunnel-range", "172.31.0.0/16", "--no-tunnel"], "Leave one out"],
  [["--pin-stdin", "--module", "none.so"], "this machine has no organisation"],
])("refuses to open a window with %j", async (flags, why) => {
  const { code, err } = await workspace().run(["enroll", "open", ...flags]);
  expect([code, err.includes("123456")]).toEqual([2, false]);
  expect(err).toContain(why);
});

it("keeps the code that creates an organisation out of hiveforge", async () => {
  const sourcesOf = async (entry: string) => {
    const options = {
      bundle: true,
      write: false,
      metafile: true,
      platform: "node",
      packages: "external",
      logLevel: "silent",
    } as const;
    return Object.keys((await build({ ...options, entryPoints: [entry], absWorkingDir: ROOT })).metafile.inputs);
  };
  const wanted = (sources: string[]) => sources.filter((path) => /\/admin\/|\/authority\./.test(path));
  expect(wanted(await sourcesOf("cli/admin/main.ts"))).toContain("enrollment/admin/create.ts");
  expect(wanted(await sourcesOf("cli/main.ts"))).toEqual([]);
});
