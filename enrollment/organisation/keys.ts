/* A release's key is stored only in the record, wrapped for each admin's token. This file unwraps it. */
import { randomBytes } from "node:crypto";
import type { Environment } from "../../core/home";
import type { Secret } from "../../core/secret";
import type { Files } from "../shards/archive";
import { type StoreFault, gather, tooFew, unseal } from "../shards/release";
import { fingerprintOf, wrapFor } from "../token/certificates";
import { type FindOptions, type FoundToken, type Token, findToken, unlockToken } from "../token/pkcs11";
import { type TokenAddress, TokenError } from "../token/types";
import { adminWith } from "./chain";
import type { Admin, Organisation } from "./record";
import { type Synced, storesOf, syncOrganisation } from "./sync";

/** How to reach the token, and its holder. */
export interface TokenAccess extends FindOptions {
  env: Environment;
  address: TokenAddress;
  /** Called once at most, and only for an admin's token. */
  askPin(token: FoundToken): Promise<Secret>;
  /** Called when the token may be waiting for a touch. */
  askTouch?(): void;
}

export interface Authorised extends Synced {
  admin: Admin;
  token: Token;
}

export const newReleaseKey = (): Buffer => randomBytes(32);

export function withKey(admin: Omit<Admin, "wrappedKey">, key: Buffer): Admin {
  return { ...admin, wrappedKey: wrapFor(admin.encryptionCertificate, key).toString("base64") };
}

/** Checks the token against the newest record that can be had, and has it sign a fresh challenge. */
export async function authorise({ env, address, askPin, askTouch, ...options }: TokenAccess): Promise<Authorised> {
  const [synced, found] = await Promise.all([syncOrganisation(env), findToken(env, address, options)]);
  const admin = adminWith(synced.organisation, found.certificate);
  if (!admin) throw notAnAdmin(synced.organisation, found);
  if (fingerprintOf(found.encryptionCertificate) !== fingerprintOf(admin.encryptionCertificate)) {
    throw new TokenError(`${admin.name} was added with another encryption key. Give its id with --encryption-key-id.`);
  }
  return { ...synced, admin, token: await unlockToken(env, address, found, await askPin(found), askTouch) };
}

export function releaseKey({ admin, token }: Authorised): Promise<Buffer> {
  return token.unwrap(Buffer.from(admin.wrappedKey, "base64"));
}

/** What was published, decrypted, in memory. */
export async function pull(env: Environment, authorised: Authorised): Promise<{ files: Files; faults: StoreFault[] }> {
  const { organisation } = authorised;
  const { storage, release } = organisation;
  const gathered = await gather(storesOf(env, organisation), storage.needed, release, authorised.faults);
  if (!gathered.parts) throw tooFew(storage, gathered);
  return { files: unseal(release, gathered.parts, await releaseKey(authorised)), faults: gathered.faults };
}

function notAnAdmin({ name, revisions }: Organisation, { label, certificate }: FoundToken): TokenError {
  const former = revisions.map(({ record }) => adminWith(record, certificate)).findLast(Boolean);
  const why = former ? `${former.name} was removed from ${name}` : `it is not an admin's of ${name}`;
  return new TokenError(`The token "${label}" is refused: ${why}. Plug in an admin's token.`);
}
