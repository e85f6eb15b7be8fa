import { z } from "zod";
import { canonicalJson } from "../../audit/canonical";
import { parseObject } from "../../core/data";
import { sha256Hex } from "../../core/digest";
import { InputError } from "../../core/errors";
import { fingerprintOf, isSignedBy } from "../token/certificates";
import { type Admin, type Organisation, type OrganisationRecord, type Revision, recordSchema } from "./record";

const VERSION = 1;
const fileSchema = z.strictObject({
  version: z.literal(VERSION),
  revisions: z.array(z.strictObject({ record: recordSchema, signature: z.base64() })),
});

/** What is signed to make a record a revision. */
export function signedForm(record: OrganisationRecord): Buffer {
  return Buffer.from(`hiveforge organisation ${VERSION}\n${canonicalJson(record)}`);
}

export function digestOf(record: OrganisationRecord): string {
  return sha256Hex(signedForm(record));
}

/** @throws InputError, at `source`, unless every revision was signed by somebody who had the right to. */
export function parseOrganisation(text: string, source: string): Organisation {
  const data = parseObject(text);
  if (typeof data?.version === "number" && data.version > VERSION) {
    throw InputError.at(source, "was written by a newer hiveforge. Upgrade this one.");
  }
  const revisions = fileSchema.safeParse(data).data?.revisions ?? [];
  const bad = revisions.findIndex((revision, index) => !follows(revision, revisions[index - 1]?.record));
  if (revisions.length > 0 && bad === -1) return organisationOf(revisions);
  const flaw =
    bad === -1
      ? "was altered, or is not an organisation's record"
      : `was altered: no admin signed its revision ${bad + 1}`;
  throw InputError.at(source, `${flaw}. Copy it again from an admin's machine.`);
}

export function formatOrganisation({ revisions }: Organisation): string {
  return `${JSON.stringify({ version: VERSION, revisions }, null, 2)}\n`;
}

/** The organisation that these revisions describe. It checks no signature. */
export function organisationOf(revisions: readonly Revision[]): Organisation {
  const [first, last] = [revisions[0], revisions.at(-1)];
  if (!first || !last) throw new RangeError("An organisation has at least one revision.");
  return { ...last.record, id: digestOf(first.record), revisions };
}

/** Whether `later` is `earlier`, or came from it. A removed admin can fork an old record, but not continue a new one. */
export function continues(later: Organisation, earlier: Organisation): boolean {
  const [ours, theirs] = [later, earlier].map(({ revisions }) => revisions[earlier.revision - 1]?.record);
  return ours !== undefined && theirs !== undefined && digestOf(ours) === digestOf(theirs);
}

export function adminWith(organisation: Pick<Organisation, "admins">, certificate: string): Admin | undefined {
  const fingerprint = fingerprintOf(certificate);
  return organisation.admins.find((admin) => fingerprintOf(admin.certificate) === fingerprint);
}

/** Whether somebody who could read the CA's key is not among `admins`. */
export function isAuthorityExposed({ revisions, caCertificate }: Organisation, admins: Admin[]): boolean {
  const holders = revisions.flatMap(({ record }) => (record.caCertificate === caCertificate ? record.admins : []));
  return holders.some(({ certificate }) => !admins.some((admin) => admin.certificate === certificate));
}

function follows({ record, signature }: Revision, before: OrganisationRecord | undefined): boolean {
  if (record.revision !== (before?.revision ?? 0) + 1) return false;
  if (before && record.previous !== digestOf(before)) return false;
  const signers = before ? before.admins.map(({ certificate }) => certificate) : [record.caCertificate];
  const [data, bytes] = [signedForm(record), Buffer.from(signature, "base64")];
  return signers.some((signer) => isSignedBy(signer, data, bytes));
}
