import fc from "fast-check";
import { SocketAddress } from "node:net";
import { Readable } from "node:stream";
import { expect, it } from "vitest";
import { sourceOf } from "../../../enrollment/gateway/admission";
import {
  RequestRefusedError,
  formatMessage,
  parseConfirm,
  parseEnroll,
  parseMessage,
} from "../../../enrollment/gateway/message";
import { objectsFrom } from "../../../enrollment/maintainer/lines";

const SEEDED = { seed: 6, numRuns: 200 };
const SECRET = "a".repeat(64);
const anyText = fc.oneof(fc.string({ unit: "binary" }), fc.string({ unit: fc.constantFrom(..."ab1- \n\r\0:.%") }));

/** Undefined if it is refused. Any other error fails the test. */
function attempt<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch (error) {
    if (error instanceof RequestRefusedError) return undefined;
    throw error;
  }
}

it("reads back any message that it writes", () => {
  const name = fc.oneof(fc.stringMatching(/^[a-z][a-z0-9-]{0,31}$/), fc.constant("constructor"));
  const message = fc.dictionary(name, fc.stringMatching(/^[!-~]([ -~]*[!-~])?$/));
  fc.assert(
    fc.property(message, (fields) => void expect(parseMessage(formatMessage(fields))).toEqual(fields)),
    SEEDED,
  );
});

it("refuses any text that is not the one spelling of a message", () => {
  const lines = fc
    .array(fc.tuple(fc.constantFrom("a ", "b ", "b", ""), anyText))
    .map((parts) => parts.map((line) => `${line.join("")}\n`).join(""));
  fc.assert(
    fc.property(fc.oneof(anyText, lines), (text) => {
      const message = attempt(() => parseMessage(text));
      if (message) expect([formatMessage(message), /^[ -~\n]*$/.test(text)]).toEqual([text, true]);
    }),
    SEEDED,
  );
});

it("lets through no field that could be more than a word to ssh, wg or a shell", () => {
  const name = fc.constantFrom(
    "address",
    "ssh-port",
    "ssh-host-key",
    "name",
    "wireguard-key",
    "public-key",
    "signature",
  );
  const value = fc.oneof(
    anyText,
    fc.string(),
    fc.ipV6(),
    fc.domain(),
    fc.integer().map(String),
    fc.base64String({ minLength: 44, maxLength: 60, size: "max" }),
  );
  fc.assert(
    fc.property(name, value, fc.constantFrom("", "-", "ssh-ed25519 "), (name, value, before) => {
      const text = formatMessage({ retry: SECRET, nonce: SECRET, [name]: before + value });
      for (const request of [attempt(() => parseEnroll(text)), attempt(() => parseConfirm(text))]) {
        for (const field of Object.values(request ?? {})) expect(String(field)).toMatch(/^[\w+/:][\w+/=.:-]*$/);
      }
    }),
    { ...SEEDED, numRuns: 1000 },
  );
});

it("counts IPv6 addresses as one source exactly when they share a /64", () => {
  const half = fc
    .array(fc.constantFrom("0", "0", "1", "db8"), { minLength: 4, maxLength: 4 })
    .map((groups) => groups.join(":"));
  const source = (network: string, host: string) =>
    sourceOf(new SocketAddress({ address: `${network}:${host}`, family: "ipv6" }).address);
  fc.assert(
    fc.property(half, half, (network, host) => void expect(source(network, host)).toBe(network)),
    SEEDED,
  );
});

it("reads the maintainer's lines however their bytes are cut up, and stops at one that is no object or too long", async () => {
  const read = async (bytes: Buffer, size: number) => {
    const pieces = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
      bytes.subarray(at * size, (at + 1) * size),
    );
    const found = [];
    for await (const object of objectsFrom(Readable.from(pieces))) found.push(object);
    return found;
  };
  await fc.assert(
    fc.asyncProperty(fc.array(fc.record({ ack: anyText })), fc.integer({ min: 1, max: 40 }), async (objects, size) => {
      const text = objects.map((object) => `${JSON.stringify(object)}\n`).join("");
      expect(await read(Buffer.from(text), size)).toEqual(objects);
      await expect(read(Buffer.from(`${text}[]\n`), size)).rejects.toThrow("not a JSON object");
    }),
    { ...SEEDED, numRuns: 50 },
  );
  await expect(read(Buffer.alloc(70_000, "x"), 4096)).rejects.toThrow("over 64 KB");
});
