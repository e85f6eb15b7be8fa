/* How a node proves that it may enroll. All of this is in memory, so it dies with the window, however that ends. */
import { createHmac, randomBytes, randomUUID, timingSafeEqual } from "node:crypto";
import { InputError } from "../../core/errors";
import { MAX_WINDOW_SECONDS } from "../organisation/record";
import { type NamedAdmin, adminDigestOf, isAdminRemoved } from "../state/admins";
import { type NodeRecord, checkNodeName, hashOf } from "../state/records";
import { fingerprintOf, isSignedBy } from "../token/certificates";
import type { CloudToken, MintRequest } from "./contract";
import { type EnrollRequest, RequestRefusedError } from "./message";

const TOKEN_SECONDS = 600;
const MAX_LABEL_BYTES = 1024;
/** Time to type a PIN and touch the key. */
const CHALLENGE_MS = 300_000;
const SIGNED_PREFIX = "hiveforge enrollment request v1\n";

/** Permission for one node to enroll, once. */
export interface Grant extends Pick<NodeRecord, "name" | "proof" | "admin" | "adminDigest" | "tokenId" | "labels"> {
  issuedAt: number;
  expiresAt: number;
  /** The digest of the `retry` secret of the request that used it first. */
  usedBy?: string;
  /** No identity is issued for it any more, even to a request that has used it and is still waiting. */
  withdrawn?: boolean;
}

export const newSecret = (): string => randomBytes(32).toString("hex");

export class Proofs {
  /** By the digest of a token, or by a challenge that has been answered. */
  readonly #grants = new Map<string, Grant>();
  readonly #challengeKey = randomBytes(32);
  #admins: readonly NamedAdmin[];

  constructor(admins: readonly NamedAdmin[]) {
    this.#admins = admins;
  }

  mint({
    node,
    admin,
    seconds = TOKEN_SECONDS,
    labels = {},
    token = newSecret(),
  }: MintRequest): Omit<CloudToken, "address" | "fingerprint"> {
    checkNodeName(node);
    const minter = this.#admins.find(({ name }) => name === admin);
    if (!minter) throw InputError.at("admin", "Only one of the organisation's admins can mint a token.");
    if (!(typeof seconds === "number" && seconds > 0 && seconds <= MAX_WINDOW_SECONDS)) {
      throw InputError.at("seconds", "A token lasts for a week at most. Give a time above 0 and within that.");
    }
    const isText = Object.values(labels).every((value) => typeof value === "string");
    if (
      !isText ||
      Array.isArray(labels) ||
      typeof labels !== "object" ||
      JSON.stringify(labels).length > MAX_LABEL_BYTES
    ) {
      throw InputError.at("labels", "Give names with text values, 1 KB in all at most.");
    }
    // Minting a token again would let a second node use it, or undo its withdrawal.
    if (typeof token !== "string" || !/^[0-9a-f]{64}$/.test(token) || this.#grants.has(hashOf(token))) {
      throw InputError.at("token", "Give 64 random hexadecimal digits that have not been minted before.");
    }
    const [id, issuedAt] = [randomUUID(), Date.now()];
    const expiresAt = issuedAt + seconds * 1000;
    this.#grants.set(hashOf(token), {
      name: node,
      proof: "cloud-token",
      admin,
      adminDigest: adminDigestOf(minter),
      tokenId: id,
      labels,
      issuedAt,
      expiresAt,
    });
    return { id, node, token, expiresAt: new Date(expiresAt).toISOString() };
  }

  /** Ends the grants that `matches` picks, and returns the unused tokens among them. */
  withdraw(matches: (grant: Grant) => boolean): Grant[] {
    const ended = [...this.#grants.values()].filter((grant) => !grant.withdrawn && matches(grant));
    for (const grant of ended) grant.withdrawn = true;
    return ended.filter(({ tokenId, usedBy }) => tokenId && !usedBy);
  }

  /** Returns the tokens that this ends. */
  setAdmins(admins: readonly NamedAdmin[]): Grant[] {
    this.#admins = admins;
    return this.withdraw((grant) => isAdminRemoved(grant, admins));
  }

  /** A challenge carries its own time and HMAC. None is stored, so asking for many costs no memory. */
  challenge(fingerprint?: string): string {
    if (fingerprint && !this.#admins.some(({ certificate }) => fingerprintOf(certificate) === fingerprint)) {
      throw new RequestRefusedError("not an admin's certificate");
    }
    const body = Buffer.concat([Buffer.alloc(8), randomBytes(16)]);
    body.writeBigUInt64BE(BigInt(Date.now()));
    return Buffer.concat([body, this.#hmac(body)]).toString("hex");
  }

  /** Uses up the proof in a request. It never yields, so of racing requests only one finds it unused. */
  claim(request: EnrollRequest, text: string): Grant {
    const grant =
      request.token === undefined ? this.#bySignature(request, text) : this.#grants.get(hashOf(request.token));
    if (!grant) throw new RequestRefusedError("unknown token");
    if (!grant.usedBy && Date.now() >= grant.expiresAt)
      throw new RequestRefusedError(`expired ${grant.proof} for ${grant.name}`);
    grant.usedBy ??= hashOf(request.retry);
    if (grant.usedBy !== hashOf(request.retry)) throw new RequestRefusedError(`used ${grant.proof} for ${grant.name}`);
    return grant;
  }

  #bySignature({ name, challenge, signature }: EnrollRequest, text: string): Grant {
    if (!name || !challenge || !signature) throw new RequestRefusedError("no proof");
    const bytes = Buffer.from(challenge, "hex");
    const body = bytes.subarray(0, 24);
    if (!timingSafeEqual(bytes.subarray(24), this.#hmac(body)))
      throw new RequestRefusedError("not a challenge of this window");
    const signed = Buffer.from(SIGNED_PREFIX + text.replace(/^signature .*\n/m, ""));
    const admin = this.#admins.find(({ certificate }) =>
      isSignedBy(certificate, signed, Buffer.from(signature, "base64")),
    );
    if (!admin) throw new RequestRefusedError("not an admin's signature");
    const issuedAt = Number(body.readBigUInt64BE());
    const key = `challenge ${challenge}`;
    const fresh = { name, admin: admin.name, labels: {}, issuedAt, expiresAt: issuedAt + CHALLENGE_MS };
    const grant: Grant = this.#grants.get(key) ?? { ...fresh, adminDigest: adminDigestOf(admin), proof: "admin-token" };
    this.#grants.set(key, grant);
    return grant;
  }

  #hmac(body: Buffer): Buffer {
    return createHmac("sha256", this.#challengeKey).update(body).digest();
  }
}
