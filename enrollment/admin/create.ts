import { randomBytes, sign } from "node:crypto";
import { existsSync } from "node:fs";
import { InputError } from "../../core/errors";
import { createAuthority } from "../organisation/authority";
import { organisationOf, signedForm } from "../organisation/chain";
import { CONTENTS } from "../organisation/contents";
import { type TokenAccess, newReleaseKey, withKey } from "../organisation/keys";
import { DEFAULT_POLICY, type OrganisationRecord, type Policy, type Storage } from "../organisation/record";
import { organisationFile } from "../paths";
import { seal } from "../shards/release";
import { findToken, unlockToken } from "../token/pkcs11";
import { TokenError } from "../token/types";
import { type Committed, commit } from "./commit";
import { withGateway } from "./contents";
import { checkName } from "./input";

export interface NewOrganisation {
  name: string;
  /** The name of the token's holder. */
  admin: string;
  storage: Storage;
  policy: Partial<Policy>;
  /** Of this hiveforge. */
  version: string;
}

/** Makes an organisation whose first admin holds the token, and publishes its gateway. */
export async function createOrganisation(
  { env, address, askPin, askTouch }: TokenAccess,
  wanted: NewOrganisation,
): Promise<Committed> {
  const [name, adminName] = [checkName(wanted.name, "name"), checkName(wanted.admin, "--admin")];
  if (existsSync(organisationFile(env))) {
    throw InputError.at(organisationFile(env), "holds an organisation already. For another, set $HIVEFORGE_HOME.");
  }
  const found = await findToken(env, address);
  const token = await unlockToken(env, address, found, await askPin(found), askTouch);
  const key = newReleaseKey();
  const { certificate, encryptionCertificate } = found;
  const admin = withKey({ name: adminName, certificate, encryptionCertificate }, key);
  // A key that only signs would found an organisation that nobody can open.
  const unwrapped = await token.unwrap(Buffer.from(admin.wrappedKey, "base64")).catch((error: Error) => error);
  if (unwrapped instanceof Error || !unwrapped.equals(key)) {
    const cause = unwrapped instanceof Error ? ` ${unwrapped.message}` : "";
    throw new TokenError(
      `Key ${address.encryptionKeyId} does not decrypt. Name one that does with --encryption-key-id.${cause}`,
    );
  }

  const authority = await createAuthority(name);
  const files = await withGateway(new Map([[CONTENTS.caKey, Buffer.from(authority.key.reveal())]]), wanted.version);
  const sealed = seal(files, key, 1, wanted.storage);
  const record: OrganisationRecord = {
    name,
    revision: 1,
    previous: randomBytes(32).toString("hex"),
    at: new Date().toISOString(),
    caCertificate: authority.certificate,
    admins: [admin],
    policy: { ...DEFAULT_POLICY, ...wanted.policy },
    storage: wanted.storage,
    release: sealed.release,
  };
  const signature = sign("sha256", signedForm(record), authority.key.reveal()).toString("base64");
  return commit(env, undefined, organisationOf([{ record, signature }]), sealed);
}
