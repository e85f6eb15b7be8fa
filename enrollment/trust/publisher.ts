import { listNodes, revokedIds } from "../state/read";
import { type NodeRecord, isLive } from "../state/records";
import { readSigner } from "../state/signer";
import { LIST_SECONDS, type MemberList, digestOfNode, signList } from "./list";

export const NO_SIGNER =
  "this machine has no key to sign the member list with. Run `hiveforge-admin publish` on it, once";

/** Signs the member list of the nodes that this machine keeps. */
export class ListPublisher {
  #last?: { contents: string; list: MemberList };

  constructor(
    private readonly folder: string,
    private readonly seconds = LIST_SECONDS,
  ) {}

  /** It is signed anew when it changes, and otherwise sixty times in its life, since followers write each to disk. */
  current(members: readonly NodeRecord[] = listNodes(this.folder).filter(isLive), roster?: string): MemberList {
    const signer = readSigner(this.folder);
    if (!signer) throw new Error(NO_SIGNER);
    const membership = { members: members.map(digestOfNode), revoked: revokedIds(this.folder), roster };
    const contents = JSON.stringify([signer.certificate, membership]);
    const last = this.#last;
    if (last?.contents === contents && Math.abs(Date.now() - last.list.issued) < (this.seconds * 1000) / 60) {
      return last.list;
    }
    this.#last = { contents, list: signList(signer, membership, this.seconds) };
    return this.#last.list;
  }
}
