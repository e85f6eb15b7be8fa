import { isUtf8 } from "node:buffer";
import { type KeyObject, createHmac, createSecretKey, hkdfSync, timingSafeEqual } from "node:crypto";
import { parseObject } from "../core/data";
import { canonicalJson, countMembers } from "./canonical";

const SIGNATURE = /^[0-9a-f]{64}$/;
const SIGNED_ENDING = /^,"sig":"([0-9a-f]{64})"\}$/;
const ENDING_BYTES = ',"sig":""}'.length + 64;

export function deriveKey(operatorKey: string, info: string): Buffer {
  return Buffer.from(hkdfSync("sha256", Buffer.from(operatorKey, "utf8"), Buffer.alloc(0), info, 32));
}

/** Signs JSON objects, and checks them, under one key derived from the operator's. */
export class Signer {
  readonly #key: KeyObject;

  constructor(operatorKey: string, info: string) {
    this.#key = createSecretKey(deriveKey(operatorKey, info));
  }

  /** The text is the signed bytes with `sig` added last, so that checking it needs no second serialisation. */
  sign(body: object): { text: string; sig: string } {
    const canonical = canonicalJson(body);
    const sig = createHmac("sha256", this.#key).update(canonical).digest("hex");
    return { text: `${canonical.slice(0, -1)},"sig":"${sig}"}`, sig };
  }

  /** The object in `bytes` if its signature holds, however it is spaced or ordered. */
  open(bytes: Buffer): Record<string, unknown> | undefined {
    const text = bytes.toString();
    const value = parseObject(text);
    if (!value) return undefined;
    return this.#holdsAsWritten(bytes) || (isUtf8(bytes) && this.#holdsReformatted(text, value)) ? value : undefined;
  }

  #holdsAsWritten(bytes: Buffer): boolean {
    const bodyEnd = Math.max(0, bytes.length - ENDING_BYTES);
    const sig = SIGNED_ENDING.exec(bytes.toString("latin1", bodyEnd))?.[1];
    return sig !== undefined && this.#matches(sig, bytes.subarray(0, bodyEnd), "}");
  }

  #holdsReformatted(text: string, { sig, ...body }: Record<string, unknown>): boolean {
    if (typeof sig !== "string" || !SIGNATURE.test(sig)) return false;
    try {
      const canonical = canonicalJson(body);
      return this.#matches(sig, canonical) && countMembers(text) === countMembers(canonical) + 1;
    } catch (error) {
      // A number or a depth of nesting that could never have been signed.
      if (error instanceof RangeError) return false;
      throw error;
    }
  }

  #matches(sig: string, ...parts: (Buffer | string)[]): boolean {
    const hmac = createHmac("sha256", this.#key);
    for (const part of parts) hmac.update(part);
    return timingSafeEqual(hmac.digest(), Buffer.from(sig, "hex"));
  }
}
