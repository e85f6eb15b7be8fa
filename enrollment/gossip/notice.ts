/**
 * What an announcement is made of. The admin's token signs a grant, once, to a key that lives in the window's memory.
 * That key signs the notice, which is renewed, and the answer to each guard's challenge. The grant travels with the
 * answer because an RSA signature leaves no room in a member's 512 bytes of tags.
 */
import { decode, encode } from "@msgpack/msgpack";
import { generateKeyPairSync, type KeyObject, sign, verify } from "node:crypto";
import { z } from "zod";
import { unlessThrows } from "../../core/errors";
import { isSignedBy } from "../token/certificates";

export const NOTICE_TAG = "hiveforge-window";
export const CHALLENGE_QUERY = "hiveforge-window";
export const CHALLENGE_BYTES = 32;

export interface Grant {
  organisation: string;
  /** The Serf member on which the gateway runs. */
  node: string;
  /** The gateway's URL. */
  gateway: string;
  /** When the window ends at the latest, in milliseconds since 1970. */
  until: number;
}

export interface Signer {
  certificate: string;
  /** A signature over the SHA-256 of `data`: PKCS#1 v1.5, or ECDSA in DER. */
  sign(data: Buffer): Promise<Buffer>;
}

export interface Notice {
  node: string;
  /** The window's public key. */
  key: string;
  expires: number;
}

/** Whom a guard trusts. */
export interface Trust {
  organisation: string;
  /** The certificates of today's admins. */
  admins: readonly string[];
}

/** Each kind of statement has its own prefix, so that no signature stands for another. */
function statement(kind: string, ...facts: (string | number)[]): Buffer {
  return Buffer.from(JSON.stringify([`hiveforge window ${kind} 1`, ...facts]));
}

const ofGrant = (grant: Grant, key: string): Buffer =>
  statement("grant", grant.organisation, grant.node, grant.gateway, grant.until, key);
const ofNotice = ({ node, expires }: Notice): Buffer => statement("notice", node, expires);
const ofChallenge = (challenge: Buffer): Buffer => statement("challenge", challenge.toString("hex"));

export class WindowKey {
  private constructor(
    private readonly privateKey: KeyObject,
    private readonly key: string,
    private readonly grant: Grant,
    private readonly endorsement: Buffer,
  ) {}

  static async granted(grant: Grant, admin: Signer): Promise<WindowKey> {
    const { privateKey, publicKey } = generateKeyPairSync("ed25519");
    const key = String(publicKey.export({ format: "jwk" }).x);
    const endorsement = await admin.sign(ofGrant(grant, key));
    if (!isSignedBy(admin.certificate, ofGrant(grant, key), endorsement)) {
      throw new Error("The token's signature on the announcement does not match its certificate.");
    }
    return new WindowKey(privateKey, key, grant, endorsement);
  }

  notice(expires: number): string {
    const signature = sign(null, ofNotice({ node: this.grant.node, key: this.key, expires }), this.privateKey);
    return ["1", this.key, expires, signature.toString("base64url")].join(".");
  }

  answer(challenge: Buffer): Buffer {
    const proof = sign(null, ofChallenge(challenge), this.privateKey);
    return Buffer.from(encode([1, this.grant.gateway, this.grant.until, this.endorsement, proof]));
  }
}

/** The notice in a member's tag, if it is unexpired and made for that member. `readAnswer` then checks who made it. */
export function readNotice(node: string, tag: string, now: number): Notice | undefined {
  const [, key, digits, signature] = /^1\.([\w-]{43})\.([1-9]\d{0,14})\.([\w-]{86})$/.exec(tag) ?? [];
  if (!key || !signature) return undefined;
  const notice = { node, key, expires: Number(digits) };
  return notice.expires > now && signedBy(key, ofNotice(notice), Buffer.from(signature, "base64url"))
    ? notice
    : undefined;
}

const binary = z.instanceof(Uint8Array);
const answerForm = z.tuple([z.literal(1), z.string(), z.int(), binary, binary]);

/** The grant behind a notice, if the window is there to answer and one of today's admins opened it. */
export function readAnswer(
  answer: Buffer,
  { notice, challenge }: { notice: Notice; challenge: Buffer },
  trust: Trust,
  now: number,
): Grant | undefined {
  const fields = answerForm.safeParse(unlessThrows(() => decode(answer, { maxArrayLength: 8, maxMapLength: 0 }))).data;
  if (!fields) return undefined;
  const [, gateway, until, endorsement, proof] = fields;
  const grant = { organisation: trust.organisation, node: notice.node, gateway, until };
  const valid =
    until > now &&
    signedBy(notice.key, ofChallenge(challenge), proof) &&
    trust.admins.some((admin) => isSignedBy(admin, ofGrant(grant, notice.key), endorsement));
  return valid ? grant : undefined;
}

/** OpenSSL throws for some bad keys and signatures, and says false for the rest. */
function signedBy(key: string, data: Buffer, signature: Uint8Array): boolean {
  const jwk = { kty: "OKP", crv: "Ed25519", x: key };
  return unlessThrows(() => verify(null, data, { format: "jwk", key: jwk }, signature)) ?? false;
}
