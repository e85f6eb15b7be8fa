/* How members fetch their certificates after the CA is replaced, and which of them have. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ifPresent, replaceFile } from "../../audit/files";
import { privateFolder } from "../../spec/home";
import { type NodeRecord, isLive } from "../state/records";
import { readSigner } from "../state/signer";
import { fingerprintOf } from "../token/certificates";
import { chainsTo } from "./certificates";

/** One file for each node, so that a guard writes it without the state's lock or the audit key. */
const receiptsIn = (folder: string): string => join(folder, "renewed");

function hasReceipt(folder: string, { id, certificate }: NodeRecord): boolean {
  return ifPresent(() => readFileSync(join(receiptsIn(folder), id), "utf8")) === fingerprintOf(certificate);
}

/**
 * A node's certificate and the cross-certificates, in PEM.
 * @param held The fingerprint of the one that the node has. It keeps one only after it has pinned that one's CA.
 */
export function certificateFor(folder: string, node: NodeRecord, held: string): string {
  if (node.renewedAt && held === fingerprintOf(node.certificate) && !hasReceipt(folder, node)) {
    replaceFile(join(privateFolder(receiptsIn(folder)), node.id), held);
  }
  return node.certificate + (readSigner(folder)?.chain ?? "");
}

/** Whether a member may still trust a CA that `authority` has replaced. */
export function isOnOldAuthority(folder: string, node: NodeRecord, authority: string): boolean {
  if (!isLive(node)) return false;
  return !chainsTo(node.certificate, authority) || (node.renewedAt !== undefined && !hasReceipt(folder, node));
}
