/*
 * The member list: who is a member and who is revoked, signed by the machine that keeps the nodes. It is public, so it
 * has only digests and random ids. The agent's `check_list` checks it as `verifyList` does.
 */
import { X509Certificate, sign, verify } from "node:crypto";
import { type NodeRecord, hashOf } from "../state/records";
import type { Signer } from "../state/signer";
import { chainsTo, pinOf } from "./certificates";

const HEADING = "hiveforge members 1\n";

/** How long a list is believed, unless the guard that signs it is told otherwise. */
export const LIST_SECONDS = 3600;

export interface Membership {
  /** The `memberDigest` of each pending or confirmed node. */
  members: readonly string[];
  /** The id of every node that was ever revoked. */
  revoked: readonly string[];
  /** The digest of the roster that guards go by. */
  roster?: string;
}

export interface MemberList extends Membership {
  /** PEM, of the CA that is in use. */
  authority: string;
  /** Both in milliseconds since 1970, by the signer's clock. */
  issued: number;
  expires: number;
  /** As it was signed, with the signature. */
  text: string;
}

/** The name in the signer's certificate. It has the CA's digest, so that whoever has the signer's key can name no other CA. */
export function signerNameOf(authority: string): string {
  return `${hashOf(authority).slice(0, 60)}.signer.hiveforge.invalid`;
}

/** Ties a name to its key, so that another certificate for that name is worth nothing. */
export function memberDigest({ id, name, pin }: { id: string; name: string; pin: string }): string {
  return hashOf(`${id} ${name} ${pin}`);
}

/** By certificate. Parsing them all for each list would take most of a guard's time. */
const pins = new Map<string, string>();

export function digestOfNode({ id, name, certificate }: NodeRecord): string {
  const pin = pins.get(certificate) ?? pinOf(new X509Certificate(certificate).publicKey);
  pins.set(certificate, pin);
  return memberDigest({ id, name, pin });
}

export function signList(signer: Signer, { members, revoked, roster }: Membership, seconds: number): MemberList {
  const issued = Date.now();
  const expires = issued + seconds * 1000;
  const lines = [
    `issued ${issued}`,
    `expires ${expires}`,
    `ca ${Buffer.from(signer.authority).toString("base64")}`,
    `signer ${Buffer.from(signer.certificate + signer.chain).toString("base64")}`,
    ...(roster ? [`roster ${roster}`] : []),
    ...members.map((digest) => `member ${digest}`),
    ...revoked.map((id) => `revoked ${id}`),
  ];
  const signed = `${HEADING}${lines.join("\n")}\n`;
  const text = `${signed}signature ${sign("sha256", Buffer.from(signed), signer.key).toString("base64")}\n`;
  return { members, revoked, roster, authority: signer.authority, issued, expires, text };
}

/** The list that `answer` starts with, if `trusted` or a CA that replaced it certified its signer. Its age is not looked at. */
export function verifyList(answer: string, trusted: string): MemberList | undefined {
  const end = /^signature (\S+)\n/m.exec(answer);
  if (!end?.[1] || !answer.startsWith(HEADING)) return undefined;
  const signed = answer.slice(0, end.index);
  const lines = signed.split("\n");
  const all = (name: string): string[] =>
    lines.filter((line) => line.startsWith(`${name} `)).map((line) => line.slice(name.length + 1));
  const pem = (name: string): string => Buffer.from(all(name)[0] ?? "", "base64").toString();
  const [authority, certificates] = [pem("ca"), pem("signer")];
  try {
    const signer = new X509Certificate(certificates);
    const isSound =
      chainsTo(certificates, trusted) &&
      chainsTo(signer.toString(), authority) &&
      signer.checkHost(signerNameOf(authority), { subject: "never" }) &&
      verify("sha256", Buffer.from(signed), signer.publicKey, Buffer.from(end[1], "base64"));
    if (!isSound) return undefined;
  } catch {
    // What stands for a certificate is none, or its key cannot sign in this way.
    return undefined;
  }
  return {
    ...{ members: all("member"), revoked: all("revoked"), roster: all("roster")[0], authority },
    ...{ issued: Number(all("issued")[0]), expires: Number(all("expires")[0]), text: signed + end[0] },
  };
}

/** A list from further in the future than it lasts is not current either: one of the two clocks is wrong. */
export function isCurrent({ issued, expires }: MemberList): boolean {
  return Math.abs(Date.now() - issued) < expires - issued;
}
