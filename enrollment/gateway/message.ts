/* Requests and answers are lines of `NAME VALUE`, which a shell writes with printf and reads with sed. */
import { createPublicKey } from "node:crypto";
import { isIP } from "node:net";
import { z } from "zod";
import { unlessThrows } from "../../core/errors";
import { hostKeyIn } from "../../spec/ssh-keys";
import { NODE_NAME } from "../state/records";

/** A request is turned down. The reason is for the audit log alone. */
export class RequestRefusedError extends Error {
  override name = "RequestRefusedError";
}

export type Message = Record<string, string>;

const LINE = /^([a-z][a-z0-9-]{0,31}) ([!-~](?:[ -~]*[!-~])?)$/;

export function formatMessage(fields: Record<string, string | number | undefined>): string {
  return Object.entries(fields)
    .map(([name, value]) => (value === undefined ? "" : `${name} ${value}\n`))
    .join("");
}

export function parseMessage(text: string): Message {
  const lines = text.split("\n");
  if (lines.pop() !== "") throw new RequestRefusedError("malformed: the last line has no end");
  const fields = new Map<string, string>();
  for (const line of lines) {
    const [, name, value] = LINE.exec(line) ?? [];
    if (!name || !value || fields.has(name)) throw new RequestRefusedError("malformed: a bad or repeated line");
    fields.set(name, value);
  }
  return Object.fromEntries(fields);
}

const secret = z.string().regex(/^[0-9a-f]{64}$/);

/** One spelling for each key, so that two texts never name the same one. */
const base64Of = (bytes: number): z.ZodString =>
  z.string().refine((text) => {
    const decoded = Buffer.from(text, "base64");
    return decoded.length === bytes && decoded.toString("base64") === text;
  });

const isEd25519 = (spki: string): boolean =>
  createPublicKey({ key: Buffer.from(spki, "base64"), format: "der", type: "spki" }).asymmetricKeyType === "ed25519";

const contact = {
  address: z.union([z.hostname().regex(/^[a-z0-9]/i), z.string().refine((text) => isIP(text) && !text.includes("%"))]),
  "ssh-port": z
    .string()
    .regex(/^[1-9]\d{0,4}$/)
    .transform(Number)
    .refine((port) => port <= 65535),
  "ssh-host-key": z.string().refine((key) => unlessThrows(() => hostKeyIn(key)) === key),
};

const enrollRequest = z
  .object({
    ...contact,
    token: secret,
    name: z.string().regex(NODE_NAME),
    challenge: z.string().regex(/^[0-9a-f]{112}$/),
    signature: z.base64(),
    "public-key": base64Of(44).refine((key) => unlessThrows(() => isEd25519(key))),
    "wireguard-key": base64Of(32),
  })
  .partial()
  .extend({ retry: secret });

const confirmRequest = z.object(contact).partial().extend({ nonce: secret });

/** An agent names its token's certificate, by its SHA-256, to learn before the PIN whether it is an admin's. */
const challengeRequest = z.object({ certificate: secret.optional() });

export type EnrollRequest = z.infer<typeof enrollRequest>;
export type ConfirmRequest = z.infer<typeof confirmRequest>;

/** A field that this release does not know is ignored, so that a later agent can send more. */
function read<T>(schema: z.ZodType<T>, text: string): T {
  const parsed = schema.safeParse(parseMessage(text));
  if (parsed.success) return parsed.data;
  throw new RequestRefusedError(`malformed: ${parsed.error.issues[0]?.path.join()}`);
}

export const parseEnroll = (text: string): EnrollRequest => read(enrollRequest, text);
export const parseChallenge = (text: string): z.infer<typeof challengeRequest> => read(challengeRequest, text);
export const parseConfirm = (text: string): ConfirmRequest => read(confirmRequest, text);
