import { cachedByFile } from "../file-cache";
import { readState, statePath } from "./file";
import { type NodeRecord, hashOf, isLive, isOverdue } from "./records";
import { readRevocations } from "./revocations";

/** The state as it is on disk now. It is parsed again only when the file has changed, so do not alter it. */
export const currentState = cachedByFile(statePath, readState);

/** Every node, oldest first. It needs no window, no key and no lock. */
export function listNodes(folder: string): NodeRecord[] {
  const now = Date.now();
  return currentState(folder).nodes.map((node) => (isOverdue(node, now) ? { ...node, status: "expired" } : node));
}

/** Of every node that was ever revoked, also if its name has enrolled again since. */
export function revokedIds(folder: string): string[] {
  const revoked = currentState(folder).nodes.filter(({ status }) => status === "revoked");
  return [...new Set([...readRevocations(folder).keys(), ...revoked.map(({ id }) => id)])];
}

export function findNode(folder: string, name: string): NodeRecord | undefined {
  return listNodes(folder).find((node) => node.name === name);
}

/** The pending or confirmed node that was issued this `preboot_secret`. */
export function nodeBySecret(folder: string, prebootSecret: string): NodeRecord | undefined {
  const hash = hashOf(prebootSecret);
  return listNodes(folder).find((node) => node.prebootSecretHash === hash && isLive(node));
}
