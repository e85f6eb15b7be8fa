import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import type { Image } from "../boot/images";
import { createAuthority, crossCertificate } from "../organisation/authority";
import { adminWith, digestOf, isAuthorityExposed, organisationOf, signedForm } from "../organisation/chain";
import { CONTENTS, issuerIn } from "../organisation/contents";
import {
  type Authorised,
  type TokenAccess,
  authorise,
  newReleaseKey,
  pull,
  releaseKey,
  withKey,
} from "../organisation/keys";
import type { Admin, Organisation, OrganisationRecord, Policy, Storage } from "../organisation/record";
import type { Files } from "../shards/archive";
import { type Sealed, type StoreFault, seal } from "../shards/release";
import { whyUnfit } from "../token/certificates";
import { type Committed, commit } from "./commit";
import { type ImageChanges, changeOfImages, imagesIn, withGateway } from "./contents";
import { checkName } from "./input";
import { updateNodes } from "./nodes";

export interface Published extends Committed {
  images: Image[];
  /** What was wrong with the stores before. */
  faults: StoreFault[];
  caReplaced: boolean;
  /** The pending nodes of removed admins that this revoked. Undefined on a machine that keeps no nodes. */
  cancelled?: string[];
}

export async function addAdmin(access: TokenAccess, added: Omit<Admin, "wrappedKey">): Promise<Committed> {
  checkName(added.name, "name");
  const flaw = whyUnfit(added.certificate) ?? whyUnfit(added.encryptionCertificate);
  if (flaw) throw InputError.at("certificate", `${flaw}.`);
  const authorised = await authorise({ ...access, allowKeyWithoutPin: true });
  const { admins } = authorised.organisation;
  const twin = adminWith({ admins }, added.certificate);
  if (twin) throw InputError.at("certificate", `is ${twin.name}'s, who is an admin already.`);
  if (admins.some(({ name }) => name === added.name)) {
    throw InputError.at("name", `${added.name} is an admin already. Give each token a name of its own.`);
  }
  return revise(access.env, authorised, { admins: [...admins, withKey(added, await releaseKey(authorised))] });
}

/** Publishes again with a new CA and a new key, and deletes the old shards, which the removed admin could decrypt. */
export async function removeAdmin(
  access: TokenAccess,
  name: string,
  { storage, version }: { storage?: Storage; version: string },
): Promise<Published> {
  const authorised = await authorise(access);
  const { admins } = authorised.organisation;
  const rest = admins.filter((admin) => admin.name !== name);
  if (rest.length === admins.length) {
    if (authorised.organisation.revisions.some(({ record }) => record.admins.some((admin) => admin.name === name))) {
      throw InputError.at(
        "name",
        `${name} was removed already. If that was cut short, \`hiveforge-admin publish\` finishes it.`,
      );
    }
    throw InputError.at(
      "name",
      `no admin is called ${JSON.stringify(name)}. There are: ${admins.map((admin) => admin.name).join(", ")}.`,
    );
  }
  if (rest.length === 0) {
    throw InputError.at("name", `${name} is the last admin, and nobody could open a window. Add another first.`);
  }
  if (name === authorised.admin.name) {
    throw InputError.at("name", `another admin must remove ${name}: whoever runs this sees the new key.`);
  }
  // The gateway is renewed too, because an older one cannot move members to the new CA.
  return republish(access.env, authorised, (files) => withGateway(files, version), { admins: rest, storage });
}

export async function setPolicy(access: TokenAccess, changes: Partial<Policy>): Promise<Committed> {
  const authorised = await authorise(access);
  return revise(access.env, authorised, { policy: { ...authorised.organisation.policy, ...changes } });
}

/** Publishes this hiveforge's gateway with the images, which also repairs every store. */
export async function publish(
  access: TokenAccess,
  wanted: ImageChanges & { storage?: Storage; newCa?: boolean; version: string },
): Promise<Published> {
  const withImages = changeOfImages(wanted);
  const change = (files: Files): Promise<Files> => withGateway(withImages(files), wanted.version);
  return republish(access.env, await authorise(access), change, wanted);
}

async function republish(
  env: Environment,
  authorised: Authorised,
  change: (files: Files) => Promise<Files>,
  {
    admins = authorised.organisation.admins,
    storage = authorised.organisation.storage,
    newCa = false,
  }: { admins?: Admin[]; storage?: Storage; newCa?: boolean },
): Promise<Published> {
  const pulled = await pull(env, authorised);
  const [files, key] = [await change(pulled.files), newReleaseKey()];
  const { organisation: before } = authorised;
  const caReplaced = newCa || isAuthorityExposed(before, admins);
  const caCertificate = caReplaced ? await replaceAuthority(files, before) : before.caCertificate;
  const sealed = seal(files, key, before.revision + 1, storage);
  const changes = {
    admins: admins.map((admin) => withKey(admin, key)),
    caCertificate,
    storage,
    release: sealed.release,
  };
  const committed = await revise(env, authorised, changes, sealed);
  const cancelled = await updateNodes(env, committed.organisation, files);
  return { ...committed, images: imagesIn(files), faults: pulled.faults, caReplaced, cancelled };
}

/** Puts a new CA's key into `files` in the place of the old one, and gives its certificate. */
async function replaceAuthority(files: Files, organisation: Organisation): Promise<string> {
  const [old, { certificate, key }] = [issuerIn(files, organisation), await createAuthority(organisation.name)];
  files.set(CONTENTS.caKey, Buffer.from(key.reveal()));
  files.set(CONTENTS.caChain, Buffer.from((await crossCertificate(certificate, old)) + old.chain));
  return certificate;
}

async function revise(
  env: Environment,
  { organisation, token }: Authorised,
  changes: Partial<OrganisationRecord>,
  sealed?: Sealed,
): Promise<Committed> {
  const { id, revisions, ...last } = organisation;
  const record = {
    ...last,
    ...changes,
    revision: last.revision + 1,
    previous: digestOf(last),
    at: new Date().toISOString(),
  };
  const signature = (await token.sign(signedForm(record))).toString("base64");
  return commit(env, organisation, organisationOf([...revisions, { record, signature }]), sealed);
}
