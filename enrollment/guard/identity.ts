import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { InputError, messageOf } from "../../core/errors";
import { replaceFile } from "../../core/files";
import { Secret } from "../../core/secret";
import type { Organisation } from "../organisation/record";
import { chainsTo, pinOf } from "../trust/certificates";

export interface Identity {
  /** The agent's. */
  folder: string;
  id: string;
  node: string;
  pin: string;
  tls: { key: string; cert: string };
  /** The header that bears its `preboot_secret`. */
  authorization: Secret;
}

/** What the agent left in its folder when this member enrolled. Its certificate may be from an earlier CA, or a later one. */
export function readIdentity(folder: string, { name, revisions }: Organisation): Identity {
  try {
    const read = (file: string): string => readFileSync(join(folder, file), "utf8");
    const tls = { key: read("node.key"), cert: read("node.crt") };
    const certificate = new X509Certificate(tls.cert);
    const authorities = new Set(revisions.map(({ record }) => record.caCertificate));
    if (![...authorities].some((authority) => chainsTo(tls.cert, authority)))
      throw new Error("another CA issued node.crt");
    if (!certificate.checkPrivateKey(createPrivateKey(tls.key))) throw new Error("node.key is not that of node.crt");
    const node = /^CN=(.*)$/m.exec(certificate.subject)?.[1] ?? "";
    const id = /^id (\S+)/m.exec(read("enrollment"))?.[1];
    if (!id) throw new Error("the file enrollment has no id");
    const authorization = new Secret(`Bearer ${read("preboot_secret").trim()}`);
    return { folder, id, node, pin: pinOf(certificate.publicKey), tls, authorization };
  } catch (error) {
    throw InputError.at(
      "--identity",
      `${folder} holds no node of ${name} (${messageOf(error)}). Enroll this machine, and name the agent's folder.`,
    );
  }
}

export const pinnedAuthority = (folder: string): string => readFileSync(join(folder, "ca.crt"), "utf8");

/** The record's CA, unless this member has moved to one that the record, perhaps an old copy, does not have yet. */
export function newestAuthority(folder: string, { revisions, caCertificate }: Organisation): string {
  const pinned = pinnedAuthority(folder);
  return revisions.some(({ record }) => record.caCertificate === pinned) ? caCertificate : pinned;
}

/** Writes the CA first. After a crash in between, the member sees its old certificate and renews again. */
export function saveRenewal(folder: string, authority: string, certificate: string): void {
  replaceFile(join(folder, "ca.crt"), authority);
  replaceFile(join(folder, "node.crt"), certificate);
}
