import { decode, encode } from "@msgpack/msgpack";
import fc from "fast-check";
import { generateKeyPairSync, sign } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { InputError } from "../../../core/errors";
import { formatImageList, packImages, parseImageList } from "../../../enrollment/boot/images";
import { formatEndpoint, parseEndpoint } from "../../../enrollment/endpoint";
import { readAnswer, readNotice, WindowKey } from "../../../enrollment/gossip/notice";
import { parseGuardAddress } from "../../../enrollment/guard/address";
import { bearerIn, parseRoster, type Roster } from "../../../enrollment/guard/roster";
import { hashOf } from "../../../enrollment/state/records";

const SEEDED = { seed: 6, numRuns: 150 };
const hex = fc.stringMatching(/^[0-9a-f]{64}$/);
const label = fc.stringMatching(/^[a-z][a-z0-9]{0,20}$/);
/** `text` with something put in the place of one character. */
const edited = (text: string) =>
  fc
    .tuple(fc.nat(text.length - 1), fc.string({ unit: "binary-ascii", maxLength: 2 }))
    .map(([at, put]) => text.slice(0, at) + put + text.slice(at + 1));

describe("an announcement", async () => {
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const certificate = publicKey.export({ type: "spki", format: "pem" }).toString();
  const grant = { organisation: "acme", node: "workstation", gateway: "https://192.0.2.1:1", until: 9000 };
  const key = await WindowKey.granted(grant, { certificate, sign: async (data) => sign("sha256", data, privateKey) });
  const [tag, challenge] = [key.notice(5000), Buffer.alloc(32, 7)];
  const notice = readNotice("workstation", tag, 0)!;
  const read = (answer: Uint8Array, now = 0) =>
    readAnswer(
      Buffer.from(answer),
      { notice, challenge },
      { organisation: "acme", admins: ["junk", certificate] },
      now,
    );

  it("holds until its time, for its member alone", () => {
    expect(tag.length).toBeLessThan(160);
    expect([readNotice("workstation", tag, 4999)?.expires, readNotice("workstation", tag, 5000)]).toEqual([
      5000,
      undefined,
    ]);
    expect([read(key.answer(challenge), 8999), read(key.answer(challenge), 9000)]).toEqual([grant, undefined]);
    expect(readNotice("other", tag, 0)).toBeUndefined();
  });

  it("never says something else once it is edited", () => {
    const property = fc.property(fc.oneof(edited(tag), fc.string()), (text) => {
      const found = readNotice("workstation", text, 0);
      // The last character of base64 has bits to spare.
      if (found) expect([found.expires, found.key.slice(0, -1)]).toEqual([5000, notice.key.slice(0, -1)]);
    });
    fc.assert(property, SEEDED);
  });

  it("is not vouched for by an answer with any bit or field changed, or by noise", () => {
    const answer = key.answer(challenge);
    const flipped = fc
      .nat(answer.length * 8 - 1)
      .map((bit) => answer.map((it, at) => (at === bit >> 3 ? it ^ (1 << (bit % 8)) : it)));
    const refilled = fc
      .tuple(fc.integer({ min: 1, max: 4 }), fc.jsonValue())
      .map(([at, value]) => encode((decode(answer) as unknown[]).with(at, value)));
    const property = fc.property(fc.oneof(flipped, refilled, fc.uint8Array()), (bytes) => read(bytes) === undefined);
    fc.assert(property, SEEDED);
  });
});

describe("an address", () => {
  const endpoint = fc.record({ host: fc.oneof(fc.ipV4(), fc.ipV6(), fc.domain()), port: fc.nat(65535) });

  it("reads as it was written", () => {
    const property = fc.property(label, endpoint, (node, where) => {
      expect(parseGuardAddress(`${node}@${formatEndpoint(where)}`, "--guard")).toEqual({ node, ...where });
    });
    fc.assert(property, SEEDED);
    expect(parseEndpoint("[::1]", "--tftp", 69)).toEqual({ host: "::1", port: 69 });
    expect(() => parseEndpoint("17443", "--listen", 7443)).toThrow("is not HOST or HOST:PORT");
    expect(() => parseEndpoint("host", "--listen")).toThrow("is not HOST:PORT");
  });

  it("is refused, or holds nothing that a shell or an option parser would act on", () => {
    const property = fc.property(
      fc.oneof(edited("one@[2001:db8::1]:65535"), edited("a@b.c:1"), fc.string()),
      (text) => {
        try {
          const guard = parseGuardAddress(text, "--guard");
          return /^\w[\w-]* [\w[][\w.:\]-]*$/.test(`${guard.node} ${formatEndpoint(guard)}`) && guard.port <= 65535;
        } catch (error) {
          return error instanceof InputError;
        }
      },
    );
    fc.assert(property, SEEDED);
  });
});

describe("a roster", () => {
  const secret = "5".repeat(64);
  const nodes = [{ id: "1", name: "one", secretHash: hashOf(secret), expiresAt: "2030-01-01T00:00:00.000Z" }];
  const roster: Roster = { version: 1, organisation: "acme", revision: 1, nodes };

  it("knows a node by its secret alone, until its time to confirm is up", () => {
    const header = `Bearer ${secret}`;
    const expiry = Date.parse(nodes[0]!.expiresAt);
    expect(bearerIn(roster, header, expiry - 1)).toBe("one");
    expect(() => bearerIn(roster, header, expiry)).toThrow("whether one confirmed in time");
    const others = fc.oneof(edited(header), fc.string(), fc.constant(`Bearer ${hashOf(secret)}`));
    fc.assert(
      fc.property(others, (text) => text === header || bearerIn(roster, text, 0) === undefined),
      SEEDED,
    );
  });

  it("is read whole and for its organisation, or not at all", () => {
    const text = JSON.stringify(roster);
    expect([parseRoster(text, "acme"), parseRoster(text, "other")]).toEqual([roster, undefined]);
    const property = fc.property(fc.oneof(edited(text), fc.json()), (changed) => {
      for (const node of parseRoster(changed, "acme")?.nodes ?? []) {
        expect(`${node.name} ${node.secretHash}`).toMatch(/^[a-z\d-]+ [\da-f]{64}$/);
      }
    });
    fc.assert(property, SEEDED);
  });
});

describe("a list of images", () => {
  it("reads as it was written, and never names a file outside its folder", () => {
    const kind = fc.constantFrom("preboot" as const, "generation" as const);
    const image = fc.record({ name: label, kind, digest: hex, size: fc.integer({ min: 1, max: 1e8 }) });
    const lists = fc.uniqueArray(image, { selector: ({ name }) => name });
    fc.assert(
      fc.property(lists, (list) => void expect(parseImageList(formatImageList(list), "x")).toEqual(list)),
      SEEDED,
    );

    const text = formatImageList([{ name: "generation-1", kind: "generation", digest: "a".repeat(64), size: 1 }]);
    const property = fc.property(fc.oneof(edited(text), fc.json()), (changed) => {
      try {
        return parseImageList(changed, "x").every(({ name, digest }) => /^\w[\w.-]* \w{64}$/.test(`${name} ${digest}`));
      } catch (error) {
        return String(error).includes("x is damaged");
      }
    });
    fc.assert(property, SEEDED);
  });

  it("takes only EFI programs, each under a name of its own", () => {
    const folder = mkdtempSync(join(tmpdir(), "hf-images-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const image = { name: "one", kind: "preboot" as const, path: join(folder, "image") };
    const property = fc.property(fc.uint8Array({ maxLength: 100, size: "max" }), (rest) => {
      writeFileSync(image.path, Buffer.concat([Buffer.from("MZ"), rest]));
      expect(() => packImages([image])).toThrow("is not an EFI program");
    });
    fc.assert(property, SEEDED);

    writeFileSync(image.path, `${"MZ".padEnd(60)}\x40\0\0\0PE\0\0`);
    expect(packImages([image]).size).toBe(2);
    expect(() => packImages([image, image])).toThrow("second image called one");
    expect(() => packImages([{ ...image, name: "../one" }])).toThrow("cannot be published as");
    expect(() => packImages([{ ...image, path: folder }])).toThrow("must be a file");
  });
});
