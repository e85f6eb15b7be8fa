/* How members fetch their certificates after the CA is replaced, and which of them have. */
import { X509Certificate, sign, verify } from "node:crypto";
import { join } from "node:path";
import { replaceFile, readIfPresent } from "../../core/files";
import { privateFolder } from "../../core/home";
import { type NodeRecord, hashOf, isLive } from "../state/records";
import { readSigner } from "../state/signer";
import { fingerprintOf } from "../token/certificates";
import { chainsTo } from "./certificates";

/** One file for each node, so that a guard writes it without the state's lock or the audit key. */
const receiptsIn = (folder: string): string => join(folder, "renewed");

function hasReceipt(folder: string, { id, certificate }: NodeRecord): boolean {
  return readIfPresent(join(receiptsIn(folder), id)) === fingerprintOf(certificate);
}

/** The agent's `renew` signs the same line. */
const reportOf = (authority: string, certificate: string): Buffer =>
  Buffer.from(`hiveforge renewal 1 ${hashOf(authority)} ${fingerprintOf(certificate)}\n`);

/**
 * Signs which CA a node pins and which certificate it holds, all in PEM. The node's key signs it, because a removed
 * admin can learn the `preboot_secret` of a node that still trusts the old CA.
 */
export function signReport(authority: string, certificate: string, key: string): string {
  return sign(null, reportOf(authority, certificate), key).toString("base64");
}

/** A node's certificate and the cross-certificates, in PEM. It notes a `report` that the node has moved. */
export function certificateFor(folder: string, node: NodeRecord, report: string): string {
  const { id, certificate, renewedAt } = node;
  const signer = readSigner(folder);
  if (signer && renewedAt && !hasReceipt(folder, node)) {
    const { publicKey } = new X509Certificate(certificate);
    if (verify(null, reportOf(signer.authority, certificate), publicKey, Buffer.from(report, "base64"))) {
      replaceFile(join(privateFolder(receiptsIn(folder)), id), fingerprintOf(certificate));
    }
  }
  return certificate + (signer?.chain ?? "");
}

/** Whether a member may still trust a CA that `authority` has replaced. */
export function isOnOldAuthority(folder: string, node: NodeRecord, authority: string): boolean {
  if (!isLive(node)) return false;
  return !chainsTo(node.certificate, authority) || (node.renewedAt !== undefined && !hasReceipt(folder, node));
}
